// Rules, CORS and a CDN, through the real proxies.
#include <nlohmann/json.hpp>

#include "tests/http/behind_proxy.h"

namespace hotkv::test {
namespace {

class RulesBehindProxy : public BehindProxy {
 protected:
  static void ExpectCors(const HttpReply& denied) {
    EXPECT_EQ(denied["Access-Control-Allow-Origin"], "*");
    EXPECT_THAT(denied["Access-Control-Expose-Headers"], testing::StartsWith("Retry-After, RateLimit,"));
  }

  // With the sample's own hotkv.toml.
  void ExpectCorsOnlyOnDenials() const {
    const Words from_script = {"--header", "Origin: https://app.example"};
    for (int i = 0; i < 3; ++i)
      EXPECT_EQ(Visit("127.0.0.2", "/", from_script)["Access-Control-Allow-Origin"], "absent");
    const Words preflight = {"--request", "OPTIONS", "--header", "Access-Control-Request-Method: PUT"};
    EXPECT_EQ(Visit("127.0.0.2", "/", preflight).body, "the site");
    const HttpReply denied = Visit("127.0.0.2", "/", from_script);
    EXPECT_EQ(denied.status, 429);
    ExpectCors(denied);
  }

  void ExpectDenyRules(int status) {
    ASSERT_TRUE(daemon.Reload(daemon_config + "[[gate.rule]]\nname = '0'\nhost = 'admin.example'\naction = 'deny'"));
    const HttpReply denied =
        Visit("127.0.0.3", "/", {"-H", "Host: Admin.example:81", "-H", "X-Forwarded-Host: a.example"});
    EXPECT_EQ(denied.status, status);
    EXPECT_EQ(denied["X-RateLimit-Rule"], "0");
    EXPECT_EQ(denied.body, "This request is not allowed.\n");
    ExpectCors(denied);
    EXPECT_EQ(Visit("127.0.0.3", "/", {"--header", "X-Forwarded-Host: admin.example"}).body, "the site");
  }

  void LoadRecipe(bool nginx) {
    const std::string recipe = Adapted(ExampleUnder("recipes.md", "## A SaaS API behind a proxy"));
    WriteFile(daemon.dir() / "api-keys.csv", ExampleUnder("recipes.md", "### Keys, accounts and plans"));
    // Slowed down, so that the bucket gains nothing while the test runs.
    ASSERT_TRUE(daemon.Reload(absl::StrReplaceAll(
        recipe, {{"deny_status = 403", nginx ? "deny_status = 403" : ""}, {R"("10s")", R"("10h")"}})));
    EXPECT_THAT(daemon.log(), testing::Not(testing::ContainsRegex("hotkv.toml:[0-9]")));
  }
  static Words As(const std::string& key) { return {"--header", "Authorization: Bearer " + key}; }
  void ExpectPlans() const {
    for (int i = 0; i < 10; ++i) {
      EXPECT_EQ(Visit("127.0.1.1", "/api/a", As("sk_3b9f")).body, "the site");
      EXPECT_EQ(Visit("127.0.1.1", "/api/a", As(i % 2 == 0 ? "sk_7c1e" : "sk_d04a")).body, "the site");
    }
    const HttpReply denied = Visit("127.0.1.2", "/api/b.html", {"--header", "Authorization: bearer  sk_3b9f"});
    EXPECT_EQ(denied.status, 429);
    EXPECT_EQ(denied["Content-Type"], "application/problem+json");
    EXPECT_EQ(nlohmann::json::parse(denied.body).at("retry_after"), std::stoi(denied["Retry-After"]));
    ExpectCors(denied);
    EXPECT_EQ(Visit("127.0.1.2", "/api/a", As("sk_7c1e")).body, "the site");
    EXPECT_EQ(Visit("127.0.1.2", "/api/a?status=500", As("sk_7c1e")).status, 500);
    AwaitUsed("month", "acme", 11);
    for (const std::string key : {"invented1", "invented2"}) Visit("127.0.1.5", "/api/a", As(key));
    EXPECT_EQ(Used("month", "127.0.1.5"), 2);
  }
  void ExpectTokenBudget() const {
    const std::string path = "/api/chat/completions?cost=700";
    const Words files = {daemon.dir() / "first", daemon.dir() / "second"};
    const auto first = BeginVisit("127.0.1.6", path, files[0], "Authorization: Bearer sk_7c1e");
    const auto second = BeginVisit("127.0.1.7", path, files[1], "Authorization: Bearer sk_d04a");
    EXPECT_EQ(Used("tokens", "acme"), 4000);
    EXPECT_EQ(Visit("127.0.1.8", path, As("sk_7c1e")).status, 429);
    for (const std::string& file : files) WriteFile(file, "");
    AwaitUsed("streams", "acme", 0);
    EXPECT_EQ(Used("tokens", "acme"), 1400);
    EXPECT_EQ(Visit("127.0.1.8", "/api/chat/completions?cost=998000", As("sk_7c1e")).status, 200);
    AwaitUsed("tokens", "acme", 999'400);
    EXPECT_EQ(Visit("127.0.1.8", path, As("sk_7c1e")).status, 429);
  }
  void ExpectLoginBans() const {
    for (int i = 0; i < 6; ++i) {
      EXPECT_EQ(Visit("127.0.1.3", "/login?status=303", {"--data", "a=b"}).status, 303);
      AwaitUsed("login", "127.0.1.3", 0);
    }
    for (const char* path : {"/login", "/LOGIN/", "//%6cogin", "/healthz/../login", "/login;a?/healthz"}) {
      EXPECT_EQ(Visit("127.0.1.3", path, {"--data", "a=b"}).body, "the site") << path;
    }
    for (const char* forged : {"X-Forwarded-Uri: /healthz", "X-Forwarded-Method: GET", "X-Forwarded-For: 127.0.2.1",
                               "Connection: X-Forwarded-Uri, X-Forwarded-Method"}) {
      EXPECT_EQ(Visit("127.0.1.3", "/login", {"--data", "a=b", "--header", forged}).status, 429) << forged;
    }
    EXPECT_GT(daemon.Connect().Call({"RATELIMIT.INFO", "login", "127.0.1.3"}).Field("banned_ms").Integer(), 0);
    EXPECT_EQ(Visit("127.0.1.3", "/login").body, "the site");
  }
  void ExpectExemptions() const {
    EXPECT_EQ(Visit("127.0.1.4", "/api/a", {"-X", "OPTIONS", "-H", "Access-Control-Request-Method: GET"}).body,
              "the site");
    EXPECT_EQ(Visit("127.0.2.9", "/login", {"--data", "a=b"}).body, "the site");
    EXPECT_EQ(Used("month", "127.0.1.4"), 0);
    EXPECT_EQ(Used("login", "127.0.2.9"), 0);
  }
  void ExpectRules(Reporter reporter, bool nginx = false) {
    ExpectCorsOnlyOnDenials();
    ExpectDenyRules(nginx ? 403 : 429);
    LoadRecipe(nginx);
    StartReportingSite(reporter);
    ExpectPlans();
    ExpectTokenBudget();
    ExpectLoginBans();
    ExpectExemptions();
    EXPECT_THAT(Get("/metrics").body, testing::Not(testing::HasSubstr("hotkv_gate_rule_errors_total{")));
  }

  // The CDN is at 127.0.0.8 to 127.0.0.11. Returns what a visitor gets who goes around it.
  HttpReply ExpectVisitorsOfCdn() const {
    const auto visit_as = [this](const std::string& from, const std::string& claimed) {
      return Visit(from, "/",
                   {"-H", "CF-Connecting-IP: " + claimed, "-H", "X-Forwarded-Method: OPTIONS", "-H",
                    "Access-Control-Request-Method: GET"});
    };
    for (const std::string end : {"1", "2", "3"})
      EXPECT_EQ(visit_as("127.0.0.10", "2001:db8:9:9::" + end).body, "the site");
    EXPECT_EQ(visit_as("127.0.0.11", "2001:db8:9:9::4").status, 429);
    EXPECT_EQ(visit_as("127.0.0.10", "203.0.113.7").body, "the site");
    HttpReply direct = visit_as("127.0.0.2", "203.0.113.7");
    EXPECT_EQ(Used("visitors", "203.0.113.7"), 1);
    return direct;
  }
};

TEST_F(RulesBehindProxy, Nginx) {
  StartNginx();
  ExpectRules(Reporter::kProxy, /*nginx=*/true);
}

TEST_F(RulesBehindProxy, NginxDoesNotTakeADenyRuleForAFault) {
  StartNginx();
  absl::StrReplaceAll({{"deny_status = 403", "deny_status = 404"}}, &daemon_config);
  ExpectDenyRules(403);
}

TEST_F(RulesBehindProxy, Caddy) {
  StartCaddy();
  ExpectRules(Reporter::kSite);
}

TEST_F(RulesBehindProxy, Haproxy) {
  StartHaproxy();
  ExpectRules(Reporter::kProxy);
}

TEST_F(RulesBehindProxy, DISABLED_Traefik) {
  StartTraefik();
  ExpectRules(Reporter::kSite);
}

TEST_F(RulesBehindProxy, CdnAndNginx) {
  behind_cdn = true;
  StartNginx();
  EXPECT_EQ(ExpectVisitorsOfCdn().body, "the site");
  EXPECT_EQ(Used("visitors", "127.0.0.2"), 1);
}

TEST_F(RulesBehindProxy, CdnAndCaddy) {
  behind_cdn = true;
  StartCaddy();
  EXPECT_EQ(ExpectVisitorsOfCdn().body, "the site");
  EXPECT_EQ(Used("visitors", "127.0.0.2"), 1);
}

TEST_F(RulesBehindProxy, CdnAndHaproxy) {
  behind_cdn = true;
  StartHaproxy();
  EXPECT_EQ(ExpectVisitorsOfCdn().body, "the site");
  EXPECT_EQ(Used("visitors", "127.0.0.2"), 1);
}

TEST_F(RulesBehindProxy, DISABLED_CdnAndTraefik) {
  behind_cdn = true;
  StartTraefik();
  EXPECT_EQ(ExpectVisitorsOfCdn().status, 403);
}

}  // namespace
}  // namespace hotkv::test
