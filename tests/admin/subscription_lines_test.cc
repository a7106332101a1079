// Anchors, grants and unpaid units in dumps and in hotkv-admin usage.
#include <gmock/gmock.h>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

class SubscriptionLines : public testing::Test {
 protected:
  static std::string Describe(Client client) {
    std::string text;
    for (const std::string key : {"own", "plain", "back"}) {
      for (const std::string ago : {"0", "1", "2"}) {
        const RespValue info = client.Call({"RATELIMIT.INFO", "m", key, "PERIOD", ago});
        text += "\n" + key;
        for (const char* field : {"limit", "current", "plan", "anchor_ms", "paid", "unpaid", "grants"})
          text += " " + info.Field(field).Show();
        if (info.Field("current").Integer() > 0)
          text += " " + info.Field("period_start_ms").Show() + " " + info.Field("period_end_ms").Show();
      }
    }
    return text;
  }

  // Its key "own" has turned on the last day of each month, and has two closed periods.
  const Words records = {
      R"({"type":"limiter","name":"m","algo":"fixed_window","limit":10,"calendar":"month","keep":3})",
      LineAbout("closed_usage", "m", "own",
                R"("plan":"pro","limit":70,"periods_ago":2,"used":80,"paid":6,"unpaid":4,)"
                R"("period_start_ms":7253000000000,"period_end_ms":7255353600000)"),
      LineAbout("grant", "m", "own", R"("id":"a","units":20,"spent":9,"paid":3)"),
      LineAbout("anchor", "m", "own", R"("anchor_ms":1927584000000)"),
      LineAbout("key", "m", "own", R"("used":13)"),
      LineAbout("closed_usage", "m", "own", R"("periods_ago":1,"used":5)"),
      LineAbout("closed_usage", "m", "plain", R"("periods_ago":1,"used":12,"unpaid":2)")};
  TestDaemon daemon;
};

TEST_F(SubscriptionLines, ARestoredStoreAnswersAndRefundsAsTheDumpedOneDoes) {
  daemon.Start();
  for (const std::string command :
       {"DEFINE m 10 3155760000000 ALGO fixed_window KEEP 2 PLAN pro 20", "GRANT m own spent 3", "GRANT m own b 9",
        "GRANT m own a 9", "GRANT m own soon 2 UNTIL 2999-01-01", "ASSIGN own pro m", "ADJUST m own 27",
        "ANCHOR own 2020-01-31 FRESH m", "ASSIGN own DEFAULT m", "ADJUST m own 20", "ADJUST m plain 15",
        "GRANT m plain late 4", "ADJUST m back 1", "ANCHOR back 2020-01-31 FRESH m", "ADJUST m back 2",
        "ANCHOR back DEFAULT FRESH m"}) {
    ASSERT_THAT(daemon.Connect().Say("RATELIMIT." + command), testing::Not(testing::StartsWith("-")));
  }
  const std::string dump = DumpOf(daemon.data_dir());
  EXPECT_EQ(Jq(R"jq(select(.type == "grant" and .key == "own") | "\(.id) \(.spent) \(.paid)")jq", dump),
            "spent 3 null\nb 9 7\na 3 3\nsoon 2 null");
  TestDaemon copy;
  Restore(copy.data_dir(), dump);
  EXPECT_EQ(Jq("map(select(.key)) | sort[]", DumpOf(copy.data_dir()), {"-s"}),
            Jq("map(select(.key)) | sort[]", dump, {"-s"}));
  copy.Start();
  EXPECT_EQ(Describe(copy.Connect()), Describe(daemon.Connect()));
  for (TestDaemon* each : {&daemon, &copy}) {
    for (const std::string command : {"ADJUST m own -5", "GRANT m own spent 3", "ADJUST m plain -1"})
      each->Connect().Say("RATELIMIT." + command);
  }
  EXPECT_EQ(Describe(copy.Connect()), Describe(daemon.Connect()));
}

TEST_F(SubscriptionLines, UsageListsEachPeriodOnceByItsOwnEnd) {
  Restore(daemon.data_dir(), MakeDump(records));
  const auto rows = [&](Words options) {
    options.insert(options.end(), {"--limiter", "m", "--format", "jsonl"});
    const Finished listed = Admin("usage", daemon.data_dir(), options);
    return listed.exit_code == 0 ? Jq(R"(sort_by(.key)[] | map(tostring) | join(" "))", listed.out, {"-s"})
                                 : listed.err;
  };
  const std::string november = "own pro 70 80 2199-11-02T18:13:20+00:00 2199-11-30T00:00:00+00:00 6 4";
  const std::string december = "own null 10 5 2199-11-30T00:00:00+00:00 2199-12-31T00:00:00+00:00 0 0";
  const std::string plain = "plain null 10 12 2199-12-01T00:00:00+00:00 2200-01-01T00:00:00+00:00 0 2";
  EXPECT_EQ(rows({}), "own null 10 13 2199-12-31T00:00:00+00:00 2200-01-31T00:00:00+00:00 3 0");
  EXPECT_EQ(rows({"--to", "2199-12-31"}), november + "\n" + december);
  EXPECT_EQ(rows({"--from", "2199-11-30", "--to", "2199-12-30"}), "");
  EXPECT_EQ(rows({"--from", "2199-12-30", "--to", "2199-12-31"}), december);
  EXPECT_EQ(rows({"--from", "2199-12-31"}), plain);
  EXPECT_THAT(rows({"--to", "2200-01-02"}), testing::HasSubstr("--to lies ahead of the limiter's time"));
  EXPECT_THAT(rows({"--from", "2199-12-31", "--to", "2199-12-30"}), testing::HasSubstr("--from lies after"));
  EXPECT_THAT(rows({"--from", "1930910398"}), testing::HasSubstr("looks like seconds"));
  EXPECT_THAT(rows({"--from", "2199-12-31", "--period", "1"}), testing::HasSubstr("excludes"));
}

TEST_F(SubscriptionLines, UsageWarnsOfEachKeysOwnPeriodsThatKeepHasLetGo) {
  const auto warning = [](const Words& more, const std::string& from) {
    Words lines = {R"({"type":"limiter","name":"m","algo":"fixed_window","limit":10,"calendar":"month","keep":1})"};
    lines.insert(lines.end(), more.begin(), more.end());
    TestDaemon store;
    Restore(store.data_dir(), MakeDump(lines));
    const Finished listed = Admin("usage", store.data_dir(), {"--limiter", "m", "--from", from});
    EXPECT_EQ(listed.exit_code, 0);
    return listed.err;
  };
  EXPECT_THAT(warning({}, "2199-12-01"), testing::Not(testing::HasSubstr("is gone")));
  EXPECT_THAT(warning({}, "2199-11-30T23:00:00Z"), testing::HasSubstr("ended at 2199-12-01T00:00:00+00:00 is gone"));
  // An upgrade has cut its last period short.
  const Words upgraded = {
      records[3],
      LineAbout("closed_usage", "m", "own",
                R"("periods_ago":1,"used":5,"period_start_ms":7257945600000,"period_end_ms":7258032000000)")};
  EXPECT_THAT(warning(upgraded, "2199-12-30"), testing::Not(testing::HasSubstr("is gone")));
  EXPECT_THAT(warning(upgraded, "2199-12-29"), testing::HasSubstr("ended at 2199-12-30T00:00:00+00:00 is gone"));
}

TEST_F(SubscriptionLines, ABadLineIsNamed) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {records[2], "the grant for key 'own' of limiter 'm' is already given"},
      {records[3], "the anchor for key 'own' of limiter 'm' is already given"},
      {records[5], "is already given"},
      {LineAbout("anchor", "m", "k", R"("anchor_ms":1927584000)"), "seconds"},
      {LineAbout("grant", "m", "k", R"("id":"a","units":2,"spent":1,"paid":2)"), "'paid'"},
      {LineAbout("grant", "w", "k", R"("id":"a","units":2)"), "limiter 'w' is no fixed_window"}};
  for (const auto& [line, cause] : cases) {
    Words lines = records;
    lines.insert(lines.end(),
                 {R"({"type":"limiter","name":"w","algo":"sliding_window","limit":1,"window_ms":1})", line});
    const Finished refused = TryRestore(daemon.data_dir(), MakeDump(lines));
    EXPECT_EQ(refused.exit_code, 3) << line;
    EXPECT_THAT(refused.err, testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace hotkv::test
