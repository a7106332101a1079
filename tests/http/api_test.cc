// /v1/check, who may use what, health, and the figures that are reported.
#include <gmock/gmock.h>

#include "tests/http/caller.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class HttpApi : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(rig.Say("RATELIMIT.DEFINE api 3 60000"), "+OK"); }
  HttpReply Get(std::string_view target, std::string_view headers = {}) { return rig.Ask(GetRequest(target, headers)); }
  HttpReply Check(std::string_view body, std::string_view headers = {}) { return rig.Ask(CheckRequest(body, headers)); }

  const std::string alice = R"({"limiter": "api", "key": "alice"})";
  HttpRig rig;
};

TEST_F(HttpApi, ACheckSharesItsKeyWithResp) {
  EXPECT_EQ(
      Check(R"({"limiter": "api", "key": "al\u00efce", "cost": 2})").body,
      R"({"allowed":true,"current":0,"limit":3,"next_ms":60000,"remaining":1,"reset_ms":60000,"retry_after_ms":0})"
      "\n");
  EXPECT_EQ(rig.Say("RATELIMIT.CHECK api alïce"), "[1 0 0 3 2]");
  rig.Advance(1'000'000);
  const HttpReply denied = Check(R"({"limiter": "api", "key": "alïce"})");
  EXPECT_EQ(denied.status, 200);
  EXPECT_EQ(denied["Content-Type"], "application/json");
  EXPECT_THAT(denied.body, testing::AllOf(HasSubstr(R"("allowed":false)"), HasSubstr(R"("retry_after_ms":59000)")));
}

TEST_F(HttpApi, AListIsChargedAllOrNothing) {
  const std::string start = R"({"checks": [)" + alice + R"(, {"limiter": "api", "key": "bob", "cost": )";
  EXPECT_THAT(
      Check(start + "4}]}").body,
      testing::MatchesRegex(R"(."allowed":false,"decisions":.."allowed":true.*false.*],"retry_after_ms":-1..)"));
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK api alice"), "[1 3 0 3 0]");
  EXPECT_THAT(Check(start + "3}]}").body, testing::StartsWith(R"({"allowed":true)"));
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK api alice"), "[1 2 0 3 1]");
  EXPECT_EQ(rig.Say("RATELIMIT.PEEK api bob"), "[0 0 60000 3 3]");
}

TEST_F(HttpApi, ABadCheckNamesItsCauseAndChargesNothing) {
  const std::string cost = R"({"limiter": "api", "key": "k", "cost": )";
  const std::vector<std::pair<std::string, std::string>> rows = {
      {"", "not JSON"},
      {alice + "x", "at byte 35"},
      {alice + std::string(1, '\0') + "x", "zero byte"},
      {"{\"limiter\": \"\xFF\"}", "not JSON"},
      {std::string(30'000, '[') + std::string(30'000, ']'), "must be an object"},
      {R"({"limiter": "api"})", "key is missing"},
      {R"({"limiter": "api", "key": 7})", "key must be a string"},
      {R"({"limiter": "api", "key": ")" + std::string(4097, 'k') + "\"}", "key too long (max 4096 bytes)"},
      {R"({"limiter": "api", "key": "k", "costs": 2})", "unknown field 'costs'"},
      {cost + "-1}", "cost must be"},
      {cost + "1.5}", "cost must be"},
      {cost + "9223372036854775808}", "cost must be"},
      {cost + "1e999}", "too large"},
      {R"({"checks": []})", "1 to 64"},
      {R"({"cost": 2, "checks": [)" + alice + "]}", "unknown field 'cost': a body with a list has checks and id"},
      {R"({"checks": [)" + alice + "," + alice + "]}", "given twice"}};
  for (const auto& [body, cause] : rows) {
    const HttpReply reply = Check(body);
    EXPECT_EQ(reply.status, 400) << cause;
    EXPECT_THAT(reply.body, HasSubstr(cause));
  }
  const HttpReply unknown = Check(R"({"checks": [)" + alice + R"(, {"limiter": "no", "key": "k"}]})");
  EXPECT_EQ(unknown.status, 404);
  EXPECT_EQ(unknown.body, "{\"error\":\"ERR\",\"message\":\"limiter not found: 'no'\"}\n");
  EXPECT_EQ(Get("/v1/check")["Allow"], "POST");
  rig.FillMemory();
  EXPECT_EQ(Check(alice).status, 503);
  EXPECT_THAT(Check(alice).body, HasSubstr(R"("error":"OOM")"));
  EXPECT_EQ(rig.Resp({"RATELIMIT.STATS", "api"}).Field("total_allowed").Integer(), 0);
}

TEST_F(HttpApi, RolesApply) {
  rig.Configure(
      R"(user = [{name = "eye", password = "a:b", role = "read"}, {name = "default", password = "p", role = "app"}]
                   gate = [{name = "g", limiters = "api"}])");
  for (const char* target : {"/", "/page.js", "/metrics", "/v1/status", "/v1/key?limiter=api&key=k"}) {
    EXPECT_THAT(Get(target)["WWW-Authenticate"], testing::StartsWith("Basic ")) << target;
    EXPECT_EQ(Get(target, BasicHeader("eye:a")).status, 401) << target;
    EXPECT_EQ(Get(target, BasicHeader("eye:a:b")).status, 200) << target;
  }
  for (const char* target : {"/livez", "/healthz", "/readyz", "/gate/g"}) EXPECT_EQ(Get(target).status, 200) << target;
  for (const char* value : {"", "Basic", "Basic !", "Basic cA==", "Bearer p"}) {
    EXPECT_EQ(Check(alice, "Authorization: " + std::string(value) + "\r\n").status, 401) << value;
  }
  EXPECT_THAT(Check(alice, BasicHeader("eye:a:b")).body, HasSubstr("NOPERM"));
  EXPECT_THAT(rig.Ask(CheckRequest(alice, BasicHeader(":p")), "192.0.2.1").body, HasSubstr(R"("remaining":2)"));
}

TEST_F(HttpApi, ProtectedModeCoversHttp) {
  rig.Configure("server.protected_mode = false");
  Caller stranger(rig, "192.0.2.1");
  EXPECT_EQ(stranger.Ask(GetRequest("/v1/status", "Host: example.test\r\n")).status, 200);
  rig.Configure("");
  EXPECT_EQ(stranger.Ask(GetRequest("/healthz")).status, 403);
  EXPECT_TRUE(stranger.finished());
  EXPECT_THAT(rig.Ask("", "192.0.2.1").body, HasSubstr("protected mode"));

  for (const char* target : {"/v1/status", "/v1/key", "/v1/lookup", "/v1/similar", "/v1/keys", "/v1/refusals"}) {
    EXPECT_EQ(Get(target, "Host: example.test:80\r\n").status, 403) << target;
  }
  for (const std::string host : {"localhost:80", "127.0.0.1", "[::1]:80"}) {
    EXPECT_EQ(Get("/v1/status", "Host: " + host + "\r\n").status, 200) << host;
  }
  EXPECT_EQ(Check(alice, "Origin: http://example.test\r\n").status, 403);
}

TEST_F(HttpApi, AFailingDiskFailsHealthButNotReadiness) {
  rig.set_disk(Rig::Disk::kFails);
  EXPECT_EQ(Check(alice).status, 200);
  rig.service().persistence.SaveSoon();
  WaitUntil("the write has failed", [&] {
    rig.RunLoop();
    return Get("/healthz").status == 503;
  });
  rig.Advance(2'500'000);
  EXPECT_EQ(Get("/readyz").status, 200);
  EXPECT_EQ(Get("/livez").status, 200);
  EXPECT_THAT(Check(alice).body, HasSubstr(R"("remaining":1)"));
  const std::string metrics = Get("/metrics").body;
  EXPECT_THAT(metrics, HasSubstr("\nhotkv_store_healthy 0\n"));
  EXPECT_THAT(metrics, HasSubstr("\nhotkv_store_oldest_unsaved_seconds 2.5\n"));
  EXPECT_THAT(metrics, Not(HasSubstr("\nhotkv_store_write_failures_total 0\n")));
  EXPECT_THAT(Get("/v1/status").body, HasSubstr(R"("store_error":"No space left on device")"));
  rig.set_disk(Rig::Disk::kWorks);
  rig.Save();
  EXPECT_EQ(Get("/healthz").status, 200);
}

TEST_F(HttpApi, AQueryMayHoldStrayPercentSignsAndRawBytes) {
  EXPECT_THAT(Get("/v1/key?limiter=api&key=100%+%4%41%2bé%").body, HasSubstr(R"("text":"100% %4A+é%")"));
}

TEST_F(HttpApi, WhileLoadingItIsHealthyButNotReady) {
  rig.RestartOnStalledDisk();
  rig.Configure("server.loading_wait = 0");
  EXPECT_EQ(Get("/healthz").status, 200);
  EXPECT_EQ(Get("/livez").status, 200);
  EXPECT_EQ(Get("/").status, 200);
  EXPECT_THAT(Get("/metrics").body, HasSubstr("\nhotkv_ready 0\n"));
  for (const HttpReply& reply : {Get("/readyz"), Get("/v1/status"), Get("/v1/key?limiter=api&key=k"), Check(alice)}) {
    EXPECT_EQ(reply.status, 503);
    EXPECT_THAT(reply.body, HasSubstr("LOADING"));
  }
  rig.set_disk(Rig::Disk::kWorks);
  rig.AwaitLoading();
  EXPECT_EQ(Get("/readyz").status, 200);
}

TEST_F(HttpApi, MetricsCountTrafficShowNoKeyAndPassPromtool) {
  rig.Configure("gate = [{name = 'g', limiters = 'api', cost = 2}]");
  for (const char* name : {"é\"\n\xFF", "é\"\\x0a\\xff", ""}) rig.Resp({"RATELIMIT.CREATE", name, "1", "1000"});
  rig.Say("RATELIMIT.DEFINE trial 1 1000 SHADOW MAXKEYS 9");
  rig.Say("RATELIMIT.CHECK trial secret COST 7");
  rig.Say("RATELIMIT.CHECK nothing secret");
  for (int i = 0; i < 3; ++i) Get("/gate/g");
  if (!Rig::has_cluster()) rig.MakeKeysCold();
  const std::string metrics = Get("/metrics").body;
  for (const std::string line :
       {R"(hotkv_limiter_allowed_units_total{limiter="api"} 2)", R"(hotkv_limiter_denied_units_total{limiter="api"} 4)",
        R"(hotkv_limiter_keys{limiter="api"} 1)", R"(hotkv_limiter_keys{limiter="é\"\\x0a\\xff"} 0)",
        R"(hotkv_limiter_keys{limiter="é\"\\\\x0a\\\\xff"} 0)",
        R"(hotkv_limiter_shadow_denied_units_total{limiter="trial"} 7)", R"(hotkv_limiter_keys_max{limiter="trial"} 9)",
        R"(hotkv_gate_requests_total{gate="g",outcome="denied"} 2)",
        R"(hotkv_errors_total{protocol="resp",kind="ERR"} 1)", R"(hotkv_errors_total{protocol="http",kind="OOM"} 0)",
        R"(hotkv_command_duration_seconds_bucket{protocol="http",le="+Inf"} 3)",
        R"(hotkv_commands_total{command="ratelimit.check"} 2)"}) {
    EXPECT_THAT(metrics, HasSubstr("\n" + line + "\n"));
  }
  EXPECT_THAT(metrics, Not(testing::ContainsRegex("secret|127.0.0.1|limiter_denied_units_total.limiter=.trial")));
  const Finished lint = RunProgram({"promtool", "check", "metrics"}, metrics);
  EXPECT_EQ(lint.exit_code, 0) << lint.out << lint.err;

  const std::string manual = ReadFile(HOTKV_SOURCE_DIR "/docs/monitoring.md");
  const auto name_at = [](const std::string& text, size_t at) {
    return text.substr(at, text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at);
  };
  for (size_t at = 0; (at = metrics.find("# TYPE ", at + 1)) != std::string::npos;) {
    EXPECT_NE(manual.find("`" + name_at(metrics, at + 7) + "`"), std::string::npos) << name_at(metrics, at + 7);
  }
  const std::string alerts = ReadFile(HOTKV_SOURCE_DIR "/etc/prometheus/alerts.yml");
  for (size_t at = 0; (at = alerts.find("hotkv_", at + 1)) != std::string::npos;) {
    const std::string name = name_at(alerts, at);
    const bool is_of_one_machine =
        name.starts_with("hotkv_store_") || name.starts_with("hotkv_cold_") || name == "hotkv_memory_max_bytes";
    const bool is_absent = Rig::has_cluster() ? is_of_one_machine : name.starts_with("hotkv_cluster_");
    EXPECT_EQ(metrics.find("# TYPE " + name + " ") == std::string::npos, is_absent) << name;
  }
}

}  // namespace
}  // namespace hotkv::test
