// A gate with max_wait.
#include <chrono>

#include "tests/http/http_daemon.h"
#include "tests/http/ruled_gate.h"

namespace hotkv::test {
namespace {

class PacingGate : public RuledGate {
 protected:
  PacingGate() { rig.Say("RATELIMIT.DEFINE drip 1 1s ALGO leaky_bucket"); }

  std::string After(Caller& caller, int64_t us) {
    rig.Advance(us);
    rig.RunLoop();
    return caller.Send("");
  }

  const std::string pacing = "limiters = 'drip'\nmax_wait = '2s'";
};

TEST_F(PacingGate, HoldsEachAnswerUntilItsTurn) {
  Declare(pacing);
  Caller second(rig);
  Caller third(rig);
  EXPECT_EQ(Visit("GET /").status, 200);
  EXPECT_EQ(second.Send(Asking("GET /") + GetRequest("/livez")), "");
  EXPECT_EQ(third.Send(Asking("GET /")), "");
  EXPECT_EQ(Visit("GET /").status, 429);
  EXPECT_EQ(Visit("GET /", "", "192.0.2.1").status, 200);

  EXPECT_EQ(After(second, 999'999), "");
  const std::vector<HttpReply> replies = ParseReplies(After(second, 1));
  ASSERT_EQ(replies.size(), 2);
  EXPECT_EQ(replies[0].status, 200);
  EXPECT_EQ(replies[0]["Retry-After"], "absent");
  EXPECT_EQ(After(third, 999'999), "");
  EXPECT_EQ(ParseReply(After(third, 1)).status, 200);
}

TEST_F(PacingGate, WaitingForATurnDoesNotCountTowardTheDeadline) {
  Declare(pacing + "\ndeadline = '100ms'", "storage.durability = 'always'");
  rig.Say("RATELIMIT.CHECK drip 203.0.113.7");
  Caller caller(rig);
  EXPECT_EQ(caller.Send(Asking("GET /")), "");
  rig.Save();
  EXPECT_EQ(After(caller, 500'000), "");
  EXPECT_EQ(ParseReply(After(caller, 500'000))["X-RateLimit-Limit"], "1");
}

TEST_F(PacingGate, DeniesRatherThanFillTheLastConnections) {
  Declare(pacing, "http.max_clients = 4");
  EXPECT_EQ(Visit("GET /").status, 200);
  const std::array<Caller, 3> others = {Caller(rig), Caller(rig), Caller(rig)};
  EXPECT_EQ(Visit("GET /").status, 429);
}

TEST_F(PacingGate, NeedsABucket) {
  Declare("limiters = 'all'\nmax_wait = '2s'");
  EXPECT_EQ(Visit("GET /")["X-RateLimit-Error"], "ERR");
  EXPECT_THAT(rig.Ask(GetRequest("/v1/status")).body, testing::HasSubstr("max_wait needs a bucket"));
}

TEST_F(HttpDaemon, APacedAnswerComesAtItsTurnOrAtAStop) {
  daemon.StartWithConfig(
      ConfigWith("gate = [{name = 'quick', limiters = 'quick', max_wait = '1s'}, {name = 'slow', limiters = 'slow', "
                 "max_wait = '1m'}]"));
  Client admin = daemon.Connect();
  admin.Say("RATELIMIT.DEFINE quick 1 200ms ALGO leaky_bucket");
  admin.Say("RATELIMIT.DEFINE slow 1 1m ALGO leaky_bucket");
  const auto began = std::chrono::steady_clock::now();
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Get("/gate/quick").status, 200);
  EXPECT_GE(std::chrono::steady_clock::now() - began, std::chrono::milliseconds(400));

  EXPECT_EQ(Get("/gate/slow").status, 200);
  Client waiting(port);
  waiting.Send(GetRequest("/gate/slow"));
  WaitUntil("it is charged",
            [&] { return admin.Call({"RATELIMIT.STATS", "slow"}).Field("total_allowed").Integer() == 2; });
  EXPECT_EQ(daemon.Stop(), 0);
  EXPECT_EQ(ParseReply(waiting.ReadToEnd()).status, 200);
}

}  // namespace
}  // namespace hotkv::test
