// How requests ended, through the real proxies.
#include "tests/http/behind_proxy.h"

namespace hotkv::test {
namespace {

class ReportsBehindProxy : public BehindProxy {
 protected:
  void Declare() {
    ASSERT_TRUE(daemon.Reload(daemon_config + R"(
        [[gate.rule]]
        name = 'chat'
        path = '/chat'
        limiters = ['tokens', 'streams']
        cost = 500
        reported_cost = true
        refund = '5xx'
        [[limiter]]
        name = 'tokens'
        limit = 10000
        window = '1h'
        [[limiter]]
        name = 'streams'
        algo = 'concurrency'
        limit = 1
        window = '1h')"));
  }

  // `after_hang_up` and `when_down` are the tokens that such a request is left with.
  void ExpectReports(Reporter reporter, int64_t after_hang_up, int64_t when_down) {
    StartReportingSite(reporter);
    Declare();
    const HttpReply served = Visit("127.0.1.1", "/chat?cost=700");
    EXPECT_EQ(served.body, "the site");
    for (const auto& [name, value] : served.headers) EXPECT_THAT(name, testing::Not(testing::HasSubstr("ticket")));
    AwaitUsed("tokens", "127.0.1.1", 700);
    EXPECT_EQ(Visit("127.0.1.1", "/chat?status=503&cost=9").status, 503);
    AwaitUsed("streams", "127.0.1.1", 0);
    EXPECT_EQ(Used("tokens", "127.0.1.1"), 700);

    Visit("127.0.1.6", "/chat?cost=700", {"--header", "Connection: keep-alive, x-ratelimit-Ticket"});
    AwaitUsed("tokens", "127.0.1.6", 700);

    ExpectOwnTicketsToBeDropped();
    ExpectHangUp(after_hang_up);

    site.reset();
    EXPECT_GE(Visit("127.0.1.4", "/chat").status, 502);
    AwaitUsed("tokens", "127.0.1.4", when_down);
    EXPECT_THAT(daemon.log(), testing::Not(testing::HasSubstr("a report")));
  }

  void ExpectOwnTicketsToBeDropped() {
    const std::string ticket =
        ParseReply(Curl({"-H", "X-Forwarded-For: 127.0.1.2", "-H", "X-Forwarded-Uri: /chat", "-H",
                         "X-Forwarded-Method: GET", "http://" + LocalAddress(port) + "/gate/site"})
                       .out)["X-RateLimit-Ticket"];
    const Words own = {"--header", "X-RateLimit-Ticket: " + ticket, "--header", "X-RateLimit-Cost: 1"};
    EXPECT_EQ(Visit("127.0.1.2", "/?echo=1&status=500", own).body, "");
    const std::string given = Visit("127.0.1.5", "/chat?echo=1", own).body;
    EXPECT_NE(given, "");
    EXPECT_THAT(given, testing::Not(testing::HasSubstr(ticket)));
    AwaitUsed("streams", "127.0.1.5", 0);
    EXPECT_EQ(Used("tokens", "127.0.1.5"), 500);
    EXPECT_EQ(Used("tokens", "127.0.1.2"), 500);
    EXPECT_EQ(Used("streams", "127.0.1.2"), 1);
  }

  void ExpectHangUp(int64_t tokens) {
    const std::string file = daemon.dir() / "answer";
    std::unique_ptr<Process> visitor = BeginVisit("127.0.1.3", "/chat?cost=700", file);
    EXPECT_EQ(Visit("127.0.1.3", "/chat").status, 429);
    visitor.reset();
    // A proxy that gives the request up reports that before the site has answered.
    if (tokens != 700) AwaitUsed("streams", "127.0.1.3", 0);
    WriteFile(file, "");
    AwaitUsed("streams", "127.0.1.3", 0);
    EXPECT_EQ(Used("tokens", "127.0.1.3"), tokens);
  }
};

TEST_F(ReportsBehindProxy, Nginx) {
  StartNginx();
  ExpectReports(Reporter::kProxy, /*after_hang_up=*/500, /*when_down=*/0);
}

TEST_F(ReportsBehindProxy, Haproxy) {
  StartHaproxy();
  ExpectReports(Reporter::kProxy, /*after_hang_up=*/700, /*when_down=*/0);
}

TEST_F(ReportsBehindProxy, Caddy) {
  StartCaddy();
  ExpectReports(Reporter::kSite, /*after_hang_up=*/700, /*when_down=*/500);
}

TEST_F(ReportsBehindProxy, DISABLED_Traefik) {
  StartTraefik();
  ExpectReports(Reporter::kSite, /*after_hang_up=*/700, /*when_down=*/500);
}

}  // namespace
}  // namespace hotkv::test
