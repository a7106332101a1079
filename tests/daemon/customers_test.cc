// The real daemon: plans and closed periods in the config file, and the audit trail.
#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

// Without the time and the client's port.
Words AuditLines(const std::string& log) {
  Words lines;
  for (const absl::string_view whole : absl::StrSplit(log, '\n')) {
    const size_t start = whole.find("audit: ");
    if (start == absl::string_view::npos) continue;
    std::string line(whole.substr(start + 7));
    const size_t address = line.find(" address=");
    const size_t end = line.find(" action=");
    const bool is_client = line.compare(address, 19, " address=127.0.0.1:") == 0;
    lines.push_back(line.replace(address, end - address, is_client ? " client" : " file"));
  }
  return lines;
}

std::string Info(const TestDaemon& daemon, const std::string& field) {
  return daemon.Connect().Call({"RATELIMIT.INFO", "api"}).Field(field).Show();
}

constexpr const char* kApi = "[[limiter]]\nname = 'api'\nlimit = 5\n";

TEST(DeclaredPlans, OneThatLeavesTheFileStaysWhileItHasKeys) {
  const std::string api = std::string(kApi) + "window = '1d'\n";
  TestDaemon daemon;
  daemon.StartWithConfig(api + "plans = { pro = 50, staff = 'Unlimited' }");
  ASSERT_EQ(daemon.Connect().Say("RATELIMIT.ASSIGN acme pro api"), "+OK");
  ASSERT_TRUE(daemon.Reload(api + "[limiter.plans]\nteam = 20"));
  EXPECT_EQ(Info(daemon, "plans"), "[[team 20 0] [pro 50 1]]");
  EXPECT_THAT(daemon.log(), HasSubstr("warning: plan 'pro' of limiter 'api' is no longer in the config"));

  ASSERT_EQ(daemon.Connect().Say("RATELIMIT.ASSIGN acme DEFAULT api"), "+OK");
  ASSERT_TRUE(daemon.Reload(api));
  EXPECT_EQ(Info(daemon, "plans"), "[]");
  for (const char* bad : {"plans = ['pro']", "plans = { v1.2 = 5 }", "plans = { default = 5 }", "plans = { a = -1 }",
                          "ban = []", "forgive = '1h'", "keep = 1"}) {
    EXPECT_FALSE(daemon.Reload(api + bad)) << bad;
  }
  ASSERT_TRUE(daemon.Reload(api + "ban = [60, '1h']"));
  EXPECT_THAT(daemon.log(), HasSubstr("limiter.ban: "));
  EXPECT_EQ(Info(daemon, "ban"), "60ms,1h");
}

TEST(DeclaredKeep, StaysWhileAClosedPeriodHasKeys) {
  const std::string api = std::string(kApi) + "algo = 'fixed'\n";
  TestDaemon daemon;
  daemon.StartWithConfig(api + "window = '1s'\nkeep = 36");
  Client client = daemon.Connect();
  ASSERT_EQ(client.Say("RATELIMIT.CHECK api acme"), "[1 4 0 5 0]");
  WaitUntil("the period has ended", [&] { return client.Say("RATELIMIT.PEEK api acme") == "[1 5 0 5 0]"; });
  EXPECT_FALSE(daemon.Reload(api + "window = '2s'\nkeep = 36"));
  EXPECT_THAT(daemon.log(), HasSubstr("limiter 'api': closed periods have keys, so the window and zone cannot change"));
  daemon.Stop();
  daemon.StartWithConfig(api + "window = '2s'\nkeep = 36");
  EXPECT_EQ(Info(daemon, "window_ms"), "1000");
  ASSERT_TRUE(daemon.Reload(api + "window = '1s'"));
  EXPECT_EQ(Info(daemon, "keep"), "36");
  EXPECT_THAT(daemon.log(), HasSubstr("warning: limiter 'api' no longer has 'keep' in the config"));
  ASSERT_TRUE(daemon.Reload(api + "window = '1s'\nkeep = 35"));
  EXPECT_THAT(daemon.log(), HasSubstr("warning: limiter 'api' has its 'keep' lowered from 36 to 35"));
  ASSERT_TRUE(daemon.Reload(api + "window = '2s'\nkeep = 0"));
  EXPECT_EQ(Info(daemon, "keep"), "0");
}

constexpr const char* kStaff =
    "user = [{name = 'root', password = 'r-secret', role = 'admin'}, {name = 'desk', password = 'd-secret', role = "
    "'support'}, {name = 'web', password = 'w-secret', role = 'app'}]\n";

TEST(AuditTrail, NotesWhoChangedWhatEvenWithTheLogOff) {
  TestDaemon daemon;
  const std::string http_port = std::to_string(FreePort());
  const std::string config = std::string(kStaff) + "log.level = 'off'\nhttp.port = " + http_port;
  daemon.Launch({"--config", WriteFile(daemon.config_file(), config)});
  WaitUntil("hotkvd listens", [&] { return daemon.Cli({"PING"}).find("NOAUTH") != std::string::npos; });
  Client client = daemon.Connect();
  for (const char* line :
       {"AUTH root r-secret", "RATELIMIT.CREATE api 5 86400000", "RATELIMIT.DEFINE api 6 1d PLAN pro 60",
        "AUTH web w-secret", "RATELIMIT.RESET api acme", "AUTH desk d-secret", "RATELIMIT.ASSIGN acme pro api",
        "RATELIMIT.OVERRIDE api acme unlimited TTL 1h"}) {
    ASSERT_EQ(client.Say(line), "+OK") << line;
  }
  EXPECT_THAT(client.Say("RATELIMIT.DROP api"), HasSubstr("NOPERM"));
  EXPECT_THAT(client.Say("RATELIMIT.ASSIGN acme gold api"), HasSubstr("plan not found"));
  client.Call({"RATELIMIT.CHECK", "api", "a\nb", "COST", "2"});
  client.Call({"RATELIMIT.RESET", "api", "a\nb"});
  for (const char* login : {"web:w-secret", "desk:d-secret"}) {
    const Finished reset =
        RunProgram({"curl", "--disable", "--silent", "--fail", "--noproxy", "*", "--user", login, "--json",
                    R"({"limiter":"api","key":"k"})", "http://127.0.0.1:" + http_port + "/v1/reset"});
    EXPECT_EQ(reset.exit_code, 0);
  }
  client.Say("AUTH web w-secret");
  for (const std::string words : {"own 1 1m", "own 1 1m", "own 2 1m", "api 1 1m"})
    client.Say("RATELIMIT.ENSURE " + words);
  client.Say("AUTH root r-secret");
  client.Say("RATELIMIT.DROP api");
  daemon.Stop();
  EXPECT_THAT(
      AuditLines(daemon.log()),
      ElementsAre(
          R"(user=root client action=CREATE limiter=api old=none new="5 1d ALGO sliding_window")",
          R"(user=root client action=DEFINE limiter=api old="5 1d ALGO sliding_window" new="6 1d ALGO sliding_window PLAN pro 60")",
          R"(user=desk client action=ASSIGN limiter=api key=acme old=DEFAULT new=pro)",
          R"(user=desk client action=OVERRIDE limiter=api key=acme old=DEFAULT new="unlimited TTL 1h")",
          R"(user=desk client action=RESET limiter=api key="a\nb" old="used 2, held 0, banned_ms 0" new="used 0, held 0, banned_ms 0")",
          R"(user=desk client action=RESET limiter=api key=k old="used 0, held 0, banned_ms 0" new="used 0, held 0, banned_ms 0")",
          R"x(user=web client action=ENSURE limiter=own old=none new="1 1m ALGO sliding_window (of an application)")x",
          R"x(user=web client action=ENSURE limiter=own old="1 1m ALGO sliding_window (of an application)" new="2 1m ALGO sliding_window (of an application)")x",
          R"(user=root client action=DROP limiter=api old="6 1d ALGO sliding_window PLAN pro 60" new=none)"));
}

TEST(AuditTrail, NotesAnApplicationsResetWherePeriodsAreKeptAndANewListOfLimiters) {
  TestDaemon daemon;
  const std::string config =
      "limiter = [{name = 'login', limit = 5, window = 'month', algo = 'fixed_window', keep = 0},"
      " {name = 'bill', limit = 5, window = 'month', algo = 'fixed_window', keep = 1}]\n"
      "[[user]]\nname = 'web'\npassword = 'p'\nrole = 'app'\n";
  daemon.StartWithConfig(config);
  Client client(daemon.port());
  client.Say("AUTH web p");
  EXPECT_EQ(client.Say("RATELIMIT.RESET login k"), "+OK");
  EXPECT_EQ(client.Say("RATELIMIT.RESET bill k"), "+OK");
  ASSERT_TRUE(daemon.Reload(config + "limiters = ['log*', 'api']"));
  EXPECT_THAT(client.Say("RATELIMIT.RESET bill k"), HasSubstr("NOPERM"));
  daemon.Stop();
  EXPECT_THAT(AuditLines(daemon.log()),
              ElementsAre(HasSubstr("limiter=login old=none"), HasSubstr("limiter=bill old=none"),
                          HasSubstr("user=web client action=RESET limiter=bill key=k"),
                          HasSubstr(R"(account=web old="role app" new="role app, limiters \"log*\" api")")));
}

TEST(AuditTrail, NotesWhatAReloadChangesInAFileOfItsOwn) {
  TestDaemon daemon;
  const std::string start = "log.audit_file = 'audit.log'\n";
  const std::string unchanged = "limiter = [{name = 'same', limit = 1, window = '1s'}, ";
  daemon.StartWithConfig(
      start + unchanged +
      "{name = 'api', limit = 5, window = '1s'}]\nuser = [{name = 'ops', password = 'old-secret', role = 'read'}]");
  ASSERT_TRUE(daemon.Reload(
      start + unchanged +
      "{name = 'api', limit = 9, window = '1s'}]\nuser = [{name = 'ops', password = 'new-secret', role = 'admin'}]\n"
      "ratelimit.max_limiters = 7\ngate = [{name = 'site', limiters = ['api']}]"));
  daemon.Stop();
  EXPECT_THAT(daemon.log(), Not(HasSubstr("audit: ")));
  const std::string trail = ReadFile(daemon.dir() / "audit.log");
  EXPECT_THAT(trail, Not(HasSubstr("secret")));
  EXPECT_THAT(AuditLines(trail),
              ElementsAre(HasSubstr("limiter=same old=none"), HasSubstr("limiter=api old=none"),
                          R"x(user="(config)" file action=CONFIG setting=ratelimit.max_limiters old=10000 new=7)x",
                          HasSubstr(R"(account=ops old="role read" new="role admin, new password")"),
                          testing::AllOf(HasSubstr("gate=site old=none new="), HasSubstr("limiters = ")),
                          HasSubstr(R"(limiter=api old="5 1s ALGO sliding_window" new="9 1s ALGO sliding_window")")));
}

TEST(AuditTrail, LosesNothingOfAPipeline) {
  constexpr int kKeys = 20'000;
  TestDaemon daemon;
  daemon.StartWithConfig(std::string("log.audit_file = 'audit.log'\n") + kApi + "window = '1s'\nplans = { pro = 9 }");
  std::string commands;
  for (int i = 0; i < kKeys; ++i) commands.append("RATELIMIT.ASSIGN ").append(std::to_string(i)).append(" pro api\r\n");
  EXPECT_THAT(daemon.Cli({"--pipe"}, commands), HasSubstr("errors: 0"));
  daemon.Stop();
  EXPECT_EQ(AuditLines(ReadFile(daemon.dir() / "audit.log")).size(), kKeys + 1);
}

}  // namespace
}  // namespace hotkv::test
