// hotkv-admin usage
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

class UsageTest : public testing::Test {
 protected:
  // The rows below the heading, sorted.
  Words Rows(const Words& options) {
    const Finished listed = Admin("usage", data, options);
    EXPECT_EQ(listed.exit_code, 0) << listed.err;
    std::istringstream lines(listed.out);
    std::string line;
    std::getline(lines, line);
    EXPECT_EQ(line, "key,plan,limit,used,period_start,period_end,paid,unpaid");
    Words rows;
    while (std::getline(lines, line)) rows.push_back(line);
    std::ranges::sort(rows);
    return rows;
  }

  void Charge(const Words& keys) {
    daemon.Start();
    Client client = daemon.Connect();
    client.Say("RATELIMIT.DEFINE api 10 1d PLAN -a1 20");
    for (const std::string& key : keys) ASSERT_EQ(client.Call({"RATELIMIT.CHECK", "api", key}).Show(), "[1 9 0 10 0]");
  }

  // Its keys have usage in this year and the last, by the calendar of Tokyo.
  int RestoreYears() {
    const std::string yearly = R"({"type":"limiter","name":"y","algo":"fixed_window","limit":10,"calendar":"year",)"
                               R"("time_zone":"Asia/Tokyo","plans":"pro=100","keep":2})";
    Restore(data, MakeDump({yearly, R"({"type":"limiter","name":"s","algo":"sliding_window","limit":1,"window_ms":1})",
                            LineAbout("assignment", "y", "acme", R"("plan":"pro")"),
                            LineAbout("assignment", "y", "idle", R"("plan":"pro")"),
                            LineAbout("override", "y", "own", R"("limit":50)"),
                            LineAbout("key", "y", "acme", R"("used":79)"), LineAbout("key", "y", "own", R"("used":40)"),
                            LineAbout("closed_usage", "y", "acme", R"("periods_ago":1,"used":95)"),
                            LineAbout("closed_usage", "y", "gone", R"("periods_ago":1,"used":3)")}));
    return std::stoi(Jq("select(.format).time_ms / 1000 + 9 * 3600 | floor | todate", DumpOf(data)));
  }

  static std::string Dates(int year) {
    return std::to_string(year) + "-01-01T00:00:00+09:00," + std::to_string(year + 1) + "-01-01T00:00:00+09:00,0,0";
  }

  TestDaemon daemon;
  std::string data = daemon.data_dir();
};

TEST_F(UsageTest, ListsAPeriodOfAStoppedStoreAndOfARunningOne) {
  const int year = RestoreYears();
  for (const bool running : {false, true}) {
    if (running) daemon.Start();
    const std::string own = R"("own",,50,40,)" + Dates(year);
    EXPECT_THAT(Rows({"--limiter", "y"}), ElementsAre(R"("acme","pro",100,79,)" + Dates(year), own));
    for (const char* percent : {"80", "80%", "080"})
      EXPECT_THAT(Rows({"--limiter", "y", "--above", percent}), ElementsAre(own));
    const std::string acme = R"("acme","pro",100,95,)" + Dates(year - 1);
    EXPECT_THAT(Rows({"--limiter", "y", "--period", "1"}), ElementsAre(acme, R"("gone",,10,3,)" + Dates(year - 1)));
    EXPECT_THAT(Rows({"--limiter", "y", "--period", "1", "--above", "90"}), ElementsAre(acme));
    EXPECT_THAT(Rows({"--limiter", "y", "--period", "2"}), ElementsAre());
  }
  EXPECT_EQ(Jq(R"jq("\(.key) \(.plan) \(.limit) \(.used) \(.period_start),\(.period_end),\(.paid),\(.unpaid)")jq",
               Admin("usage", data, {"--limiter", "y", "--period", "1", "--above", "90", "--format", "jsonl"}).out),
            "acme pro 100 95 " + Dates(year - 1));
}

TEST_F(UsageTest, APeriodThatEndedWhileTheDaemonWasStoppedIsClosed) {
  constexpr int64_t kWindowMs = 700 * kDayMs;
  Restore(data, MakeDump({R"({"type":"limiter","name":"q","algo":"fixed_window","limit":9,"keep":1,"window_ms":)" +
                              std::to_string(kWindowMs) + "}",
                          LineAbout("key", "q", "ann", R"("used":7)")},
                         WallMs() - kWindowMs));
  EXPECT_THAT(Rows({"--limiter", "q"}), ElementsAre());
  EXPECT_THAT(Rows({"--limiter", "q", "--period", "1"}), ElementsAre(testing::StartsWith(R"("ann",,9,7,)")));
}

TEST_F(UsageTest, EveryKeyIsTextOnOneLineAndNoTwoLookAlike) {
  Charge({"=1+1", "+49", "-2", "@SUM(A1)", " =1", "\uFF1D1", "'=1+1", "a,b;=\"c\"", "\tx", "two\nlines", "\xFF",
          R"("\xff")", "Zo\u00EB", ""});
  daemon.Connect().Say("RATELIMIT.ASSIGN +49 -a1 api");
  const auto row = [](const std::string& cell) { return '"' + cell + "\",,10,1,,,0,0"; };
  EXPECT_THAT(Rows({"--limiter", "api"}),
              UnorderedElementsAre(row("'=1+1"), R"("'+49","'-a1",20,1,,,0,0)", row("'-2"), row("'@SUM(A1)"),
                                   row("' =1"), row("'\uFF1D1"), row("''=1+1"), row(R"(a,b;=""c"")"), row(R"(""\tx"")"),
                                   row(R"(""two\nlines"")"), row(R"(""\xff"")"), row(R"(""\""\\xff\"""")"),
                                   row("Zo\u00EB"), row("")));
}

TEST_F(UsageTest, JsonLinesHaveKeysAsTheyAreAndCountHeldUnits) {
  Charge({"=1+1", "\xFF"});
  daemon.Connect().Say("RATELIMIT.HOLD job 1h 1 api held 4");
  const std::string file = daemon.dir() / "usage.jsonl";
  EXPECT_EQ(Admin("usage", data, {"--limiter", "api", "--format", "JSONL", "--output", file}).out, "");
  const std::string dates = R"("period_start":null,"period_end":null,"paid":0,"unpaid":0})";
  EXPECT_EQ(Jq("sort_by(.key)[]", ReadFile(file), {"-s"}),
            R"({"key_base64":"/w==","plan":null,"limit":10,"used":1,)" + dates + "\n" +
                R"({"key":"=1+1","plan":null,"limit":10,"used":1,)" + dates + "\n" +
                R"({"key":"held","plan":null,"limit":10,"used":4,)" + dates);
}

TEST_F(UsageTest, EachKeyComesOnceThroughManyPasses) {
  Restore(data, MakeDump(ManyKeys(9000)));
  const Words rows = Rows({"--limiter", "many"});
  EXPECT_EQ(rows.size(), 9000);
  EXPECT_TRUE(std::ranges::adjacent_find(rows) == rows.end());
  EXPECT_TRUE(Rows({"--limiter", "many", "--memory", "256KB"}) == rows);
}

TEST_F(UsageTest, AMistakeIsNamedAndNothingIsWritten) {
  RestoreYears();
  const std::vector<std::tuple<Words, int, std::string>> cases = {
      {{}, 2, "--limiter is required"},
      {{"--limiter", "Y"}, 1, "there is no limiter 'Y'"},
      {{"--limiter", "y", "--period", "3"}, 1, "--period 3 is not kept: limiter 'y' has KEEP 2"},
      {{"--limiter", "s", "--period", "1"}, 1, "is a sliding_window, and only a fixed_window has periods"},
      {{"--limiter", "y", "--period", "-1"}, 2, "'-1' is not a whole number of periods ago"},
      {{"--limiter", "y", "--period", "2026-11"}, 2, "'2026-11' is not a whole number of periods ago"},
      {{"--limiter", "y", "--above", "0.8"}, 2, "'0.8' is not a whole percentage"},
      {{"--limiter", "y", "--format", "xlsx"}, 2, "csv,jsonl"}};
  for (const auto& [options, exit_code, cause] : cases) {
    const Finished refused = Admin("usage", data, options);
    EXPECT_EQ(refused.exit_code, exit_code) << cause;
    EXPECT_THAT(refused.err, HasSubstr(cause));
    EXPECT_EQ(refused.out, "") << cause;
  }
}

}  // namespace
}  // namespace hotkv::test
