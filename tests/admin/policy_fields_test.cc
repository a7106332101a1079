// Sends a value of each row of the table of policy fields through every way in and out of the real programs.
#include "limiter/policy/policy_fields.h"

#include <gmock/gmock.h>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

// Each sets the field to something other than its default.
struct FieldSample {
  std::string text;
  // What follows the limiter's name in DEFINE, and in its table in the config file.
  std::string define;
  std::string toml;
  std::string in_info = text;
};

const std::map<std::string_view, FieldSample> kFieldSamples = {
    {"algo", {"leaky_bucket", "5 1s ALGO leaky_bucket", "limit = 5, window = '1s', algo = 'Leaky'"}},
    {"limit", {"77", "77 1s", "limit = 77, window = '1s'"}},
    {"window_ms", {"90000", "5 90s", "limit = 5, window = '90s'"}},
    {"rate", {"2.5", "5 1s ALGO token_bucket REFILL 2.5", "limit = 5, window = '1s', algo = 'token', refill = 2.5"}},
    {"period", {"week", "5 week ALGO fixed_window", "limit = 5, window = 'weekly', algo = 'fixed'"}},
    {"tz",
     {"Asia/Tokyo", "5 day ALGO fixed_window TZ Asia/Tokyo",
      "limit = 5, window = 'day', algo = 'fixed', tz = 'Asia/Tokyo'"}},
    {"max_keys", {"12", "5 1s MAXKEYS 12", "limit = 5, window = '1s', max_keys = 12"}},
    {"shadow", {"true", "5 1s SHADOW", "limit = 5, window = '1s', shadow = true", "1"}},
    {"remember_ms", {"300000", "5 1s REMEMBER 5m", "limit = 5, window = '1s', remember = '5 minutes'"}},
    {"plans",
     {"a=7,b=unlimited", "5 1s PLAN a 7 PLAN b unlimited", "limit = 5, window = '1s', plans = {a = 7, b = 'unlimited'}",
      "[[a 7 0] [b 9223372036854775807 0]]"}},
    {"ban", {"1m,2h", "5 1s BAN 60s,2h", "limit = 5, window = '1s', ban = ['1m', 7200000]"}},
    {"forgive_ms", {"3600000", "5 1s BAN 1m FORGIVE 1h", "limit = 5, window = '1s', ban = '1m', forgive = '1h'"}},
    {"keep", {"3", "5 year ALGO fixed_window KEEP 3", "limit = 5, window = 'yearly', algo = 'fixed', keep = 3"}},
    {"notify",
     {"80,100", "5 1s ALGO fixed_window NOTIFY 100,80",
      "limit = 5, window = '1s', algo = 'fixed', notify = [80, '100%']"}},
};

std::string InfoField(const TestDaemon& daemon, const std::string& limiter, std::string_view field) {
  return daemon.Connect().Call({"RATELIMIT.INFO", limiter}).Field(field).Show();
}

TEST(PolicyFields, EachRowReadsItsOwnTextBack) {
  for (const PolicyField& field : PolicyFields()) {
    ASSERT_TRUE(kFieldSamples.contains(field.name)) << field.name << " needs a sample";
    const std::string& text = kFieldSamples.at(field.name).text;
    Policy policy;
    EXPECT_NE(field.Text(policy), text) << field.name;
    EXPECT_TRUE(field.Read(text, policy)) << field.name;
    EXPECT_EQ(field.Text(policy), text) << field.name;
  }
  EXPECT_EQ(kFieldSamples.size(), PolicyFields().size());
}

TEST(PolicyFields, EachRowPassesThroughEveryWayInAndOut) {
  for (const PolicyField& field : PolicyFields()) {
    SCOPED_TRACE(field.name);
    ASSERT_TRUE(kFieldSamples.contains(field.name)) << "the row needs a sample";
    const auto& [text, define, toml, in_info] = kFieldSamples.at(field.name);
    const std::string both = std::string(text).append("\n").append(text);
    const std::string dump_name(field.dump_name);

    TestDaemon daemon;
    const std::string port = std::to_string(FreePort());
    daemon.StartWithConfig(std::string("http.port = ").append(port) + "\nlimiter = [{name = 'declared', " + toml +
                           "}]");
    ASSERT_EQ(daemon.Connect().Say("RATELIMIT.DEFINE defined " + define), "+OK");
    EXPECT_EQ(InfoField(daemon, "defined", field.name), in_info);
    EXPECT_EQ(InfoField(daemon, "declared", field.name), in_info);
    const std::string line = InfoField(daemon, "defined", "define");
    ASSERT_EQ(daemon.Connect().Say(line), "+OK");
    EXPECT_EQ(InfoField(daemon, "defined", field.name), in_info) << line;
    if (!field.option.empty()) {
      EXPECT_THAT(daemon.Connect().Say("COMMAND DOCS ratelimit.define"),
                  testing::HasSubstr("token " + std::string(field.option)));
    }
    const Finished status =
        RunProgram({"curl", "--disable", "--silent", "--noproxy", "*", "http://127.0.0.1:" + port + "/v1/status"});
    EXPECT_EQ(Jq(".limiters[]." + std::string(field.name), status.out), both);
    daemon.Stop();

    EXPECT_EQ(Jq(".limiters[]." + dump_name, Admin("info", daemon.data_dir(), {"--json"}).out), both);
    const std::string dump = DumpOf(daemon.data_dir());
    EXPECT_EQ(Jq("select(.type == \"limiter\")." + dump_name, dump), both);
    TestDaemon restored;
    Restore(restored.data_dir(), dump);
    restored.Start();
    EXPECT_EQ(InfoField(restored, "defined", field.name), in_info);
  }
}

TEST(PolicyFields, ADumpKeepsWhichLimitersAreAnApplications) {
  TestDaemon daemon;
  daemon.StartWithConfig("limiter = [{name = 'declared', limit = 5, window = '1m'}]");
  daemon.Connect().Say("RATELIMIT.ENSURE ensured 5 1m");
  daemon.Stop();
  TestDaemon restored;
  EXPECT_THAT(
      TryRestore(
          restored.data_dir(),
          MakeDump({R"({"type":"limiter","name":"a","algo":"sliding_window","limit":1,"window_ms":1,"owner":"me"})"}))
          .err,
      testing::HasSubstr("'owner' must be admin, config or app, not 'me'"));
  Restore(restored.data_dir(), DumpOf(daemon.data_dir()));
  restored.Start();
  EXPECT_EQ(InfoField(restored, "ensured", "owner"), "app");
  EXPECT_EQ(InfoField(restored, "declared", "owner"), "admin");
}

TEST(PolicyFields, EachWayInTakesTheSpellingsOfTheOthersButNotTwoAtOnce) {
  const std::string line = R"({"type":"limiter","name":"dumped","algo":"fixed_window","limit":5,"period":"day",)";
  const std::string table = "limiter = [{name = 'declared', limit = 5, window = 'day', algo = 'fixed', ";
  TestDaemon daemon;
  EXPECT_THAT(TryRestore(daemon.data_dir(), MakeDump({line + R"("tz":"UTC","time_zone":"UTC"})"})).err,
              testing::HasSubstr("both 'tz' and 'time_zone' are given"));
  Restore(daemon.data_dir(), MakeDump({line + R"("tz":"Asia/Tokyo","maxkeys":3})"}));
  daemon.StartWithConfig(table + "time_zone = 'Asia/Tokyo', maxkeys = 3}]");
  EXPECT_EQ(daemon.Connect().Say("RATELIMIT.DEFINE defined 5 day ALGO fixed_window TIME_ZONE Asia/Tokyo max_keys 3"),
            "+OK");
  for (const char* limiter : {"dumped", "declared", "defined"}) {
    EXPECT_EQ(InfoField(daemon, limiter, "tz"), "Asia/Tokyo") << limiter;
    EXPECT_EQ(InfoField(daemon, limiter, "max_keys"), "3") << limiter;
  }
  EXPECT_FALSE(daemon.Reload(table + "tz = 'UTC', time_zone = 'UTC'}]"));
  EXPECT_THAT(daemon.log(), testing::HasSubstr("limiter.time_zone: is another name for tz"));
}

}  // namespace
}  // namespace hotkv::test
