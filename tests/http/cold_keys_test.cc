// Requests whose cold keys do not come.
#include <gmock/gmock.h>

#include "tests/http/caller.h"

namespace hotkv::test {
namespace {

class HttpColdKeys : public testing::Test {
 protected:
  HttpColdKeys() {
    rig.Say("RATELIMIT.CREATE api 9 86400000");
    rig.Configure("gate = [{name = 'g', limiters = 'api', on_error = 'deny', deadline = '200ms'}]");
    rig.Say("RATELIMIT.CHECK api 127.0.0.1 COST 4");
    rig.MakeKeysCold();
  }

  HttpRig rig;
};

TEST_F(HttpColdKeys, OneThatCannotBeReadIsAnErrorOnEveryRoute) {
  rig.set_disk(Rig::Disk::kUnreadable);
  for (const std::string& request :
       {CheckRequest(R"({"limiter": "api", "key": "127.0.0.1"})"), GetRequest("/v1/key?limiter=api&key=127.0.0.1"),
        GetRequest("/v1/lookup?key=127.0.0.1"), GetRequest("/v1/keys")}) {
    const HttpReply reply = rig.Ask(request);
    EXPECT_EQ(reply.status, 503) << request;
    EXPECT_THAT(reply.body, testing::HasSubstr("a cold key cannot be read")) << request;
  }
  const HttpReply gate = rig.Ask(GetRequest("/gate/g"));
  EXPECT_EQ(gate.status, 429);
  EXPECT_EQ(gate["X-RateLimit-Error"], "MISCONF");
  rig.set_disk(Rig::Disk::kWorks);
  EXPECT_EQ(rig.Ask(GetRequest("/gate/g"))["X-RateLimit-Remaining"], "4");
}

TEST_F(HttpColdKeys, AGateWaitsNoLongerThanItsDeadline) {
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  Caller caller(rig);
  const auto after = [&](int64_t us) {
    rig.Advance(us);
    rig.RunLoop();
    return caller.Send("");
  };
  EXPECT_EQ(caller.Send(GetRequest("/gate/g")), "");
  EXPECT_EQ(after(199'999), "");
  EXPECT_EQ(ParseReply(after(1))["X-RateLimit-Error"], "MISCONF");
}

}  // namespace
}  // namespace hotkv::test
