#include <gmock/gmock.h>

#include "daemon/service/declared/config_warnings.h"
#include "tests/http/caller.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;

class HttpGate : public testing::Test {
 protected:
  void Declare(const std::string& rule, const std::string& settings = "") {
    rig.Configure(settings + "\n[[gate]]\nname = 'g'\n" + rule);
  }
  void Define(const std::string& words) { ASSERT_EQ(rig.Say("RATELIMIT.DEFINE " + words), "+OK"); }
  HttpReply Visit(std::string_view headers = {}) { return rig.Ask(GetRequest("/gate/g", headers)); }

  // Has a request denied by a limiter of its own, whose TOP then names the key.
  std::string KeyOf(const std::string& headers, const std::string& peer = "127.0.0.1") {
    Define("probe 1 1000");
    EXPECT_EQ(rig.Ask(GetRequest("/gate/g", headers), peer).status, 429);
    std::string key = rig.Resp({"RATELIMIT.TOP", "probe"}).items.at(0).text;
    rig.Say("RATELIMIT.DROP probe");
    return key;
  }

  HttpRig rig;
};

TEST_F(HttpGate, AllowsThenDeniesAndSaysWhenToReturn) {
  Define("api 2 60000");
  Declare("limiters = ['api']");
  const HttpReply first = Visit();
  EXPECT_EQ(first.status, 200);
  EXPECT_EQ(first["RateLimit-Policy"], R"("api";q=2;w=60)");
  EXPECT_EQ(first["RateLimit"], R"("api";r=1;t=60;a=1;w=60)");
  EXPECT_EQ(first["X-RateLimit-Limit"], "2");
  EXPECT_EQ(first["X-RateLimit-Remaining"], "1");
  EXPECT_EQ(first["Retry-After"], "absent");

  rig.Advance(20'500'000);
  EXPECT_EQ(Visit().status, 200);
  const HttpReply denied = Visit();
  EXPECT_EQ(denied.status, 429);
  EXPECT_EQ(denied["Retry-After"], "40");
  EXPECT_EQ(denied["RateLimit"], R"("api";r=0;t=40;a=0;w=40)");
  EXPECT_EQ(denied["X-RateLimit-Reset"], "60");
  EXPECT_EQ(denied.body, "Too many requests. Try again in 40 s.\n");
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK api 127.0.0.1"), "[0 0 39500 2 2]");
  rig.Advance(40'000'000);
  EXPECT_EQ(Visit().status, 200);
}

TEST_F(HttpGate, IgnoresTheMethodAndTheRestOfTheTarget) {
  Define("api 100 60000");
  Declare("limiters = 'api'\ncost = 5");
  int remaining = 100;
  for (const std::string line : {"POST /gate/g/", "PURGE /gate/g?cost=0&key=x", "GET /gate/g/../../metrics",
                                 "OPTIONS /gate/g/http://a/healthz", "GET /gate/g?/%zz"}) {
    EXPECT_EQ(rig.Ask(line + " HTTP/1.1\r\n\r\n")["X-RateLimit-Remaining"], std::to_string(remaining -= 5)) << line;
  }
  EXPECT_EQ(rig.Ask(GetRequest("/gate/gg")).body, "ERR gate not found: 'gg'\n");
  EXPECT_EQ(rig.Ask(GetRequest("/gate/")).status, 404);
}

TEST_F(HttpGate, ChargesAllOrNothingAndHidesShadows) {
  Define("daily 10 day ALGO fixed_window");
  Define("trial 1 60000 SHADOW");
  Define("burst 2 1 ALGO token_bucket REFILL 0.25");
  Declare("limiters = ['daily', 'trial', 'burst']\ndeny_status = 403");
  EXPECT_EQ(Visit()["X-RateLimit-Remaining"], "1");
  EXPECT_EQ(Visit().status, 200);
  const HttpReply denied = Visit();
  EXPECT_EQ(denied.status, 403);
  EXPECT_EQ(denied["RateLimit-Policy"], R"("daily";q=10;w=86400, "burst";q=2;w=8)");
  EXPECT_EQ(denied["RateLimit"], R"("daily";r=8;t=22400;a=8;w=22400, "burst";r=0;t=4;a=0;w=4)");
  EXPECT_EQ(denied["Retry-After"], "4");
  EXPECT_EQ(denied["X-RateLimit-Limit"], "2");
  EXPECT_EQ(rig.Resp({"RATELIMIT.STATS", "trial"}).Field("total_denied").Integer(), 1);

  Declare("limiters = 'trial'");
  EXPECT_THAT(Visit().headers, testing::ElementsAre(testing::Key("content-length"), testing::Key("date")));
}

TEST_F(HttpGate, ARequestThatCanNeverFitStillGetsAWait) {
  Define("api 2 1500");
  Declare("limiters = 'api'\ncost = 3");
  EXPECT_EQ(Visit()["Retry-After"], "2");
  EXPECT_EQ(Visit()["RateLimit"], R"("api";r=2;a=2)");
  rig.Say("RATELIMIT.OVERRIDE api 127.0.0.1 0");
  EXPECT_EQ(Visit()["RateLimit"], R"("api";r=0;t=2;a=0;w=2)");
  EXPECT_EQ(Visit()["RateLimit-Policy"], R"("api";q=0;w=2)");
}

TEST_F(HttpGate, OddNamesAndHugeLimitsStayValidStructuredFields) {
  rig.Resp({"RATELIMIT.DEFINE", "a\"\r\nb: \\é", "9223372036854775807", "1", "ALGO", "token_bucket", "REFILL", "1e-9"});
  Declare(R"(limiters = "a\"\r\nb: \\é")");
  EXPECT_EQ(Visit()["RateLimit-Policy"], R"("a%22%0D%0Ab:%20%5C%C3%A9";q=999999999999999;w=999999999999999)");
}

TEST_F(HttpGate, BelievesOnlyWhatTrustedProxiesWrote) {
  Declare("limiters = 'probe'\ncost = 2",
          "server.protected_mode = false\nhttp.trusted_proxies = ['127.0.0.1', '10.0.0.0/9', 'fd00::/8']");
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"203.0.113.7", "203.0.113.7"},
      {"1.1.1.1, 203.0.113.7", "203.0.113.7"},
      {"1.1.1.1,203.0.113.7 ,\t10.127.0.1, fd12::1", "203.0.113.7"},
      {"1.1.1.1, 10.128.0.1", "10.128.0.1"},
      {"1.1.1.1\r\nx-forwarded-for: 203.0.113.7\r\nX-Forwarded-For: 10.0.0.1", "203.0.113.7"},
      {"1.1.1.1, unknown, 10.0.0.1", "10.0.0.1"},
      {"1.1.1.1,", "127.0.0.1"},
      {",10.0.0.2", "10.0.0.2"},
      {"[", "127.0.0.1"},
      {"", "127.0.0.1"},
      {"203.0.113.7:4711", "203.0.113.7"},
      {"::ffff:203.0.113.7", "203.0.113.7"},
      {"64:ff9b::203.0.113.7", "203.0.113.7"},
      {"2001:DB8:1:2:3:4:5:6", "2001:db8:1:2::/64"},
      {"[2001:db8:1:2::9]:4711", "2001:db8:1:2::/64"},
      {"fe80::1%eth0", "fe80::/64"}};
  for (const auto& [hops, key] : rows) EXPECT_EQ(KeyOf("X-Forwarded-For: " + hops + "\r\n"), key) << hops;
  EXPECT_EQ(KeyOf("X-Real-IP: 1.1.1.1\r\n", "10.0.0.9"), "10.0.0.9");

  const HttpReply stranger = rig.Ask(GetRequest("/gate/g", "X-Forwarded-For: 10.0.0.1\r\n"), "192.0.2.1");
  EXPECT_EQ(stranger.status, 403);
  EXPECT_THAT(stranger.body, HasSubstr("http.trusted_proxies"));
}

TEST_F(HttpGate, ATrailerIsNoHeader) {
  Define("api 5 1000");
  Declare("limiters = 'api'");
  rig.Ask("PUT /gate/g HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Forwarded-For: 1.1.1.1\r\n\r\n");
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK api 127.0.0.1"), "[1 4 0 5 1]");
}

TEST_F(HttpGate, AHeaderIsTheKeyAsItStands) {
  Declare("limiters = 'probe'\ncost = 2\nkey = 'header:X-Api-Key'\nhash_key = false",
          "ratelimit.hash_keys_over = 4096\n");
  EXPECT_EQ(KeyOf("x-api-key:  Mixed Case,%41\xFF \r\n"), "Mixed Case,%41\xFF");
  EXPECT_EQ(KeyOf("X-Api-Key: " + std::string(4096, 'a') + "\r\n"), std::string(4096, 'a'));
  EXPECT_EQ(KeyOf("X-Api-Key: " + std::string(4097, 'a') + "\r\n"),
            "sha256:4e369b5618643c3abddd027b650bfa54810be3b418028a7c9d82299a59d008e8");
  for (const std::string unusable : {"", "X-Api-Key:\r\n", "X-Api-Key: a\r\nX-Api-Key: b\r\n"}) {
    EXPECT_EQ(KeyOf(unusable + "X-Forwarded-For: 203.0.113.7\r\n"), "203.0.113.7") << unusable;
  }
}

TEST_F(HttpGate, FollowsOnErrorWhenThereIsNoDecision) {
  const auto expect_on_error = [&](const std::string& kind, const std::string& settings = "") {
    Declare("limiters = ['other', 'api']\non_error = 'allow'", settings);
    EXPECT_EQ(Visit().status, 200) << kind;
    EXPECT_EQ(Visit()["X-RateLimit-Error"], kind);
    Declare("limiters = ['other', 'api']\non_error = 'deny'\ndeny_status = 403", settings);
    EXPECT_EQ(Visit().status, 403) << kind;
    EXPECT_EQ(Visit()["Retry-After"], "1") << kind;
  };
  Define("other 50 60000");
  expect_on_error("ERR");
  Define("api 5 60000 MAXKEYS 1");
  EXPECT_EQ(Visit("X-Forwarded-For: 203.0.113.7\r\n")["X-RateLimit-Remaining"], "4");
  expect_on_error("OOM");
  rig.service().Stop();
  expect_on_error("STOPPING");
  EXPECT_EQ(Visit()["Connection"], "close");
  rig.service().phase = Phase::kServing;
  EXPECT_EQ(rig.Resp({"RATELIMIT.STATS", "other"}).Field("total_allowed").Integer(), 5)
      << "two of ERR, one that fits, and two of OOM";
  rig.RestartOnStalledDisk();
  expect_on_error("LOADING", "server.loading_wait = 0");
}

TEST_F(HttpGate, AnUnsuitableLimiterIsReportedInEveryPlace) {
  const std::string cause = "'slots' has algo throttle, and a gate brings no rate, so gate 'g' limits nobody";
  const Config& config = rig.service().config;
  Define("slots 1 30s ALGO throttle");
  Declare("limiters = 'slots'");
  EXPECT_THAT(FindConfigWarnings(config, &rig.service().registry()), testing::Contains(HasSubstr(cause)));
  EXPECT_THAT(rig.Ask(GetRequest("/v1/status")).body, HasSubstr(cause));
  EXPECT_EQ(Visit()["X-RateLimit-Error"], "ERR");
  EXPECT_THAT(rig.Ask(GetRequest("/metrics")).body, HasSubstr("{gate=\"g\",outcome=\"error\"} 1\n"));
  Declare("limiters = 'slots'", "limiter = [{name = 'slots', limit = 1, window = '30s', algo = 'throttle'}]");
  EXPECT_THAT(FindConfigWarnings(config, nullptr), testing::Contains(HasSubstr(":4: gate.limiters: " + cause)));
}

TEST_F(HttpGate, ABadConfigNamesItsLineAndCause) {
  const std::string gate = "[[gate]]\nname = 'g'\nlimiters = 'a'\n";
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"[[gate]]\nname = 'g'", ":1: gate.limiters: is missing"},
      {"[[gate]]\nname = 'a/b'\nlimiters = 'a'", ":2: gate.name: must be"},
      {"[[gate]]\nname = 'g'\nlimiters = []", ":3: gate.limiters: must list 1 to 16"},
      {"[[gate]]\nname = 'g'\nlimiters = ['a', 'A']", ":3: gate.limiters: 'A' is listed twice"},
      {gate + gate, ":5: gate.name: 'g' is declared twice"},
      {gate + "key = 'cookie'", ":4: gate.key: must be"},
      {gate + "key = 'header:X Y'", ":4: gate.key: must be"},
      {gate + "cost = -1", ":4: gate.cost: must be 0 or more"},
      {gate + "deny_status = 200", ":4: gate.deny_status: must be"},
      {gate + "on_error = 'open'", ":4: gate.on_error: must be one of approximate, allow, deny"},
      {gate + "limiter = 'a'", ":4: unknown setting 'limiter'"},
      {"http.trusted_proxies = ['10.0.0.0/33']", ":1: http.trusted_proxies: must be an IP address"},
      {"http.trusted_proxies = 'localhost'", ":1: http.trusted_proxies: must be an IP address"},
      {"http.port = 6379", ":1: http.port: is also server.port"},
      {"http.port = 80\nhttp.tls_port = 80", ":2: http.tls_port: is also http.port"},
      {"http.tls_port = 443", ":1: http.tls_port: needs tls.cert_file"}};
  for (const auto& [toml, error] : rows) EXPECT_THAT(rig.TryToConfigure(toml).ToString(), HasSubstr(error));
}

}  // namespace
}  // namespace hotkv::test
