// One limit for each address, through the real proxies.
#include "tests/http/behind_proxy.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

TEST_F(BehindProxy, Nginx) {
  StartNginx("location /moved { try_files /absent /; }\nlocation /private { deny all; }\n");
  ExpectLimits();
  ExpectLimitHeaders();
  EXPECT_EQ(Visit("127.0.0.4", "/moved")["X-RateLimit-Remaining"], "2");
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.PEEK visitors 127.0.0.4"), "[1 2 0 3 1]");
  EXPECT_EQ(Visit("127.0.0.4", "/private").status, 403);
  // One is nginx's, for all those requests, and one is this.
  EXPECT_THAT(Get("/metrics").body, HasSubstr("hotkv_connections_total{protocol=\"http\"} 2\n"));
}

TEST_F(BehindProxy, NginxKeepsTheSiteUpWithoutADecisionAndSaysSo) {
  StartNginx();
  const auto expect_passed = [](const HttpReply& reply, const std::string& error) {
    EXPECT_EQ(reply.body, "the site");
    EXPECT_EQ(reply["X-RateLimit-Error"], error);
  };
  EXPECT_EQ(VisitUnknownGate().status, 500) << "a wrong name is a mistake, and no outage";
  expect_passed(VisitFrozenDaemon(), "NOGATE 504");
  ASSERT_TRUE(daemon.Reload(absl::StrReplaceAll(daemon_config, {{"[\"visitors\"]", "[\"absent\"]"}})));
  expect_passed(Visit("127.0.0.2", "/"), "ERR");
  expect_passed(VisitStoppedDaemon(), "NOGATE 502");
}

TEST_F(BehindProxy, NginxDoesNotTakeADenialForAFault) {
  StartNginx();
  ASSERT_TRUE(daemon.Reload(absl::StrReplaceAll(daemon_config, {{"deny_status = 403", "deny_status = 503"}})));
  ExpectLimits();
}

TEST_F(BehindProxy, NginxLimitsTheManualsLocations) {
  StartNginx(Adapted(ExampleUnder("http.md", "### nginx")));
  EXPECT_EQ(Visit("127.0.0.2", "/shop/").body, "the site");
  for (const char* remaining : {"1", "0"}) {
    const HttpReply moved = Visit("127.0.0.2", "/old");
    EXPECT_EQ(moved.status, 301);
    EXPECT_EQ(moved["X-RateLimit-Remaining"], remaining);
  }
  EXPECT_EQ(Visit("127.0.0.2", "/shop/").status, 429);
  EXPECT_EQ(Visit("127.0.0.2", "/old").status, 429);
}

TEST_F(BehindProxy, Caddy) {
  StartCaddy();
  ExpectLimits();
  ExpectLimitHeaders();
  EXPECT_EQ(VisitUnknownGate().status, 404);
  EXPECT_EQ(VisitFrozenDaemon().status, 504);
  EXPECT_EQ(VisitStoppedDaemon().status, 502);
}

TEST_F(BehindProxy, Haproxy) {
  StartHaproxy();
  ExpectLimits();
  ExpectLimitHeaders();
  EXPECT_EQ(VisitUnknownGate().status, 500);
  for (const HttpReply& passed : {VisitFrozenDaemon(), VisitStoppedDaemon()}) {
    EXPECT_EQ(passed.body, "the site");
    EXPECT_EQ(passed["X-RateLimit-Error"], "NOGATE");
  }
}

// Debian has no Traefik. .ci/traefik installs it and runs this.
TEST_F(BehindProxy, DISABLED_Traefik) {
  StartTraefik();
  ExpectLimits();
  EXPECT_EQ(VisitUnknownGate().status, 404);
  EXPECT_EQ(VisitFrozenDaemon().status, 504);
  EXPECT_EQ(VisitStoppedDaemon().status, 502);
}

}  // namespace
}  // namespace hotkv::test
