// Assignments, overrides with an end, bans and closed periods in dumps, and in the other commands.
#include <gmock/gmock.h>

#include <array>
#include <filesystem>

#include "tests/admin/admin.h"
#include "tests/support/test_daemon.h"

namespace hotkv::test {
namespace {

using testing::AllOf;
using testing::Gt;
using testing::HasSubstr;
using testing::Le;
using testing::Not;
using testing::StartsWith;

std::string TimeField(const std::string& name, int64_t time_ms) { return '"' + name + "\":" + std::to_string(time_ms); }

// As dump writes it.
std::string LimiterWith(const std::string& name, const std::string& policy, const std::string& later_fields) {
  return R"({"type":"limiter","name":")" + name + R"(",)" + policy + R"(,"shadow":false,)" + later_fields +
         R"(,"total_allowed":0,"total_denied":0,"total_charged":0,"total_refunded":0})";
}

class CustomerLinesTest : public testing::Test {
 protected:
  void Send(const Words& commands) {
    Client client = daemon.Connect();
    for (const std::string& words : commands) {
      ASSERT_THAT(client.Say("RATELIMIT." + words), Not(StartsWith("-"))) << words;
    }
  }

  // Nothing that this leaves runs out within hours, but for the first ban of `again` and the override of `brief`.
  void FillDaemon() {
    daemon.Start();
    Send({"DEFINE api 10 36500d ALGO token_bucket PLAN pro 100 PLAN tiny 2", "ASSIGN acme pro api",
          "ASSIGN small tiny api", "ASSIGN left pro api", "ASSIGN left DEFAULT api", "OVERRIDE api small 50 TTL 1d",
          "OVERRIDE api trial 500 TTL 1d", "OVERRIDE api paused 0 TTL 1d", "OVERRIDE api brief 7 TTL 1",
          "CHECK api acme COST 60", "DEFINE login 1 36500d BAN 1d", "CHECK login lifted", "CHECK login lifted",
          "DEFINE login 1 36500d", "DEFINE login 1 36500d BAN 1,1d,7d", "CHECK login again", "CHECK login again",
          "CHECK login thief", "CHECK login thief"});
    WaitUntil("the first bans have ended", [this] { return KeyInfo(daemon, "login thief", "banned_ms") == 0; });
    Send({"CHECK login thief"});
  }

  static int64_t KeyInfo(const TestDaemon& of, const std::string& words, std::string_view field) {
    return of.Connect().Call(SplitWords("RATELIMIT.INFO " + words)).Field(field).Integer();
  }
  static auto IsAboutADay() { return AllOf(Gt(kDayMs * 23 / 24), Le(kDayMs + 1)); }

  void ExpectRefusal(const Words& records, const std::string& message) {
    const Finished refused = TryRestore(data, MakeDump(records));
    EXPECT_EQ(refused.exit_code, 3) << message;
    EXPECT_THAT(refused.err, HasSubstr(message));
    EXPECT_FALSE(std::filesystem::exists(data)) << message;
  }

  TestDaemon daemon;
  TestDaemon restored;
  std::string data = daemon.data_dir();
  std::string quota = LimiterWith("q", R"("algo":"fixed_window","limit":9,"calendar":"day")",
                                  R"("plans":"pro=90,all=unlimited","ban":"1m,1h","keep":3)");
};

TEST_F(CustomerLinesTest, ARestoredStoreHasThePlansOverridesAndBans) {
  FillDaemon();
  const std::string counts = "2 limiters, 3 overrides, 4 keys, 2 assignments and 2 bans";
  EXPECT_THAT(Admin("verify", data).out, HasSubstr(counts));
  EXPECT_THAT(Admin("info", data).out, HasSubstr("DENIED  ASSIGNMENTS  BANS\n"));
  EXPECT_EQ(Jq("[.limiters[] | [.overrides, .assignments, .bans, .closed_usage]]", Admin("info", data, {"--json"}).out),
            "[[3,2,0,0],[0,0,2,0]]");
  EXPECT_THAT(TryRestore(restored.data_dir(), DumpOf(data)).out, HasSubstr(counts));

  restored.Start();
  Client client = restored.Connect();
  EXPECT_EQ(client.Call({"RATELIMIT.INFO", "api"}).Field("plans").Show(), "[[pro 100 1] [tiny 2 1]]");
  EXPECT_EQ(client.Say("RATELIMIT.PEEK api acme"), "[1 40 0 100 60]");
  EXPECT_EQ(client.Say("RATELIMIT.OVERRIDES api"), "[paused 0 small 50 trial 500]");
  EXPECT_THAT(KeyInfo(restored, "api trial", "override_ttl_ms"), IsAboutADay());
  EXPECT_EQ(client.Say("RATELIMIT.KEYS login 0 BANNED"), "[0 [[thief 1 1]]]");
  EXPECT_THAT(KeyInfo(restored, "login thief", "banned_ms"), IsAboutADay());
  client.Say("RATELIMIT.CHECK login again");
  EXPECT_THAT(KeyInfo(restored, "login again", "banned_ms"), IsAboutADay()) << "it is the key's second";
}

TEST_F(CustomerLinesTest, ABucketDrainsAtEachRateThatItHasHad) {
  const int64_t then_ms = WallMs() - (10 * kDayMs);
  const auto used = [](const std::string& key) { return LineAbout("key", "b", key, R"("used":100)"); };
  const auto on_plan = [](const std::string& key) { return LineAbout("assignment", "b", key, R"("plan":"pro")"); };
  // It drains 1% of a key's limit a day. A key's usage may come before or after what sets its rate.
  Restore(
      data,
      MakeDump({LimiterWith("b", R"("algo":"token_bucket","limit":100,"window_ms":8640000000)", R"("plans":"pro=200")"),
                used("early"), on_plan("early"), on_plan("late"), used("late"), used("ended"),
                LineAbout("override", "b", "ended", R"("limit":600,)" + TimeField("until_ms", then_ms + (5 * kDayMs))),
                on_plan("ended"), LineAbout("override", "b", "own", R"("limit":300)"), used("own")},
               then_ms));
  const auto expect_state = [this] {
    const std::string dump = DumpOf(data);
    EXPECT_EQ(Jq("map(select(.used) | [.key, (.used | round)]) | sort", dump, {"-s"}),
              R"([["early",80],["ended",60],["late",80],["own",70]])");
    EXPECT_EQ(Jq(R"(select(.type == "override").key)", dump), "own");
  };
  expect_state();
  EXPECT_EQ(Admin("compact", data).exit_code, 0);
  expect_state();
  // The daemon stops before its next sweep, so the override that is left is still anchored under the former policy.
  daemon.Start();
  Send({"DEFINE b 100 1000d ALGO token_bucket PLAN pro 200"});
  daemon.Stop();
  expect_state();
}

TEST_F(CustomerLinesTest, AClosedPeriodKeepsItsLimitAndPlanThroughADump) {
  const auto closed = [](const std::string& key, const std::string& terms) {
    return LineAbout("closed_usage", "q", key, terms + R"("periods_ago":1,"used":4)");
  };
  const std::string limiter =
      LimiterWith("q", R"("algo":"fixed_window","limit":9,"calendar":"year")", R"("plans":"pro=50","keep":2)");
  // A line without a limit is of an earlier format, and takes what the key has in the dump.
  Restore(data, MakeDump({limiter, closed("gone", R"("plan":"old","limit":70,)"), closed("plain", R"("limit":5,)"),
                          closed("bare", ""), LineAbout("assignment", "q", "bare", R"("plan":"pro")"),
                          LineAbout("assignment", "q", "plain", R"("plan":"pro")")}));
  daemon.Start();
  Send({"ASSIGN bare DEFAULT q", "DEFINE q 1 year ALGO fixed_window PLAN pro 2 KEEP 2"});
  Restore(restored.data_dir(), DumpOf(data));
  EXPECT_EQ(Jq("map(select(.periods_ago) | [.key, .plan, .limit]) | sort", DumpOf(restored.data_dir()), {"-s"}),
            R"([["bare","pro",50],["gone","old",70],["plain",null,5]])");
  EXPECT_THAT(Admin("usage", restored.data_dir(), {"--limiter", "q", "--period", "1"}).out,
              HasSubstr("\"gone\",\"old\",70,4,2199-01-01T00:00:00+00:00,2200-01-01T00:00:00+00:00,0,0\n"));
}

TEST_F(CustomerLinesTest, ClosedUsageIsDumpedOnceWhereverItIsStored) {
  constexpr int64_t kWindowMs = 700 * kDayMs;
  const auto closed = [](const std::string& key, int periods_ago) {
    return LineAbout("closed_usage", "q", key, R"("periods_ago":)" + std::to_string(periods_ago) + R"(,"used":4)");
  };
  const std::string limiter =
      LimiterWith("q", R"("algo":"fixed_window","limit":9,)" + TimeField("window_ms", kWindowMs), R"("keep":2)");
  Restore(data, MakeDump({limiter, closed("ann", 1), closed("gone", 2), LineAbout("key", "q", "ann", R"("used":7)"),
                          LineAbout("key", "q", "bo", R"("used":8)")},
                         WallMs() - kWindowMs));
  const std::string history = "map(select(.used) | [.key, .periods_ago // 0, .used]) | sort";
  EXPECT_EQ(Jq(history, DumpOf(data), {"-s"}), R"([["ann",1,7],["ann",2,4],["bo",1,8]])");
  daemon.Start();
  Send({"CHECK q ann COST 2", "DEFINE q 9 700d ALGO fixed_window KEEP 1"});
  const std::string dump = DumpOf(data);
  EXPECT_EQ(Jq(history, dump, {"-s"}), R"([["ann",0,2],["ann",1,7],["bo",1,8]])");

  Restore(restored.data_dir(), dump);
  restored.Start();
  EXPECT_EQ(KeyInfo(restored, "q ann PERIOD 1", "current"), 7);
  EXPECT_THAT(restored.Connect().Say("RATELIMIT.DEFINE q 9 700d ALGO fixed_window"), HasSubstr("have keys"));
}

TEST_F(CustomerLinesTest, EveryFieldIsKeptThroughManyPasses) {
  Words records = {quota,
                   LineAbout("ban", "q", "free", R"("count":9223372036854775807,"forgiven_at_ms":7258118400001)")};
  for (int i = 1; i <= 7000; ++i) {
    const std::string key = "user:" + std::to_string(i);
    const std::string used = R"("used":)" + std::to_string(i);
    records.insert(
        records.end(),
        {LineAbout("ban", "q", key,
                   R"("count":2,"forgiven_at_ms":7258118500000,)" + TimeField("until_ms", kFrozenMs + i)),
         LineAbout("closed_usage", "q", key, R"("plan":"old","limit":8,"periods_ago":3,)" + used),
         LineAbout("key", "q", key, used), LineAbout("closed_usage", "q", key, R"("limit":5,"periods_ago":1,"used":1)"),
         LineAbout("override", "q", key, R"("limit":5,)" + TimeField("until_ms", kFrozenMs + i)),
         LineAbout("assignment", "q", "other " + key, i % 2 == 0 ? R"("plan":"pro")" : R"("plan":"all")")});
  }
  const std::string dump = MakeDump(records);
  const Words little = {"--memory", "1MB"};
  Restore(data, dump, little);
  EXPECT_TRUE(RecordsOf(DumpOf(data, little)) == RecordsOf(dump));
  EXPECT_EQ(Admin("compact", data, little).exit_code, 0);
  EXPECT_TRUE(RecordsOf(DumpOf(data)) == RecordsOf(dump));
  EXPECT_THAT(Admin("verify", data, little).out,
              HasSubstr("7000 assignments, 7001 bans and 14000 closed usage records"));
}

TEST_F(CustomerLinesTest, DefinitionsIncludeAssignmentsAndTheEndsOfOverrides) {
  FillDaemon();
  const std::string dump = DumpOf(data, {"--definitions-only"});
  EXPECT_THAT(TryRestore(restored.data_dir(), dump).out,
              HasSubstr("2 limiters, 3 overrides, 0 keys and 2 assignments,"));
  EXPECT_EQ(Jq("map(.until_ms // empty) | length", dump, {"-s"}), "3");
}

TEST_F(CustomerLinesTest, DefinitionsComeWithoutAssignmentsOnlyOnRequest) {
  Words records = ManyKeys(2000);
  records.insert(records.end(), {quota, LineAbout("assignment", "q", "k", R"("plan":"pro")")});
  Restore(data, MakeDump(records));
  FlipMiddleByte(LargestFile(data, ".sst"));
  const Finished failed = Admin("dump", data, {"--definitions-only"});
  EXPECT_EQ(failed.exit_code, 3);
  EXPECT_THAT(failed.err, HasSubstr("--without-assignments still saves"));
  EXPECT_EQ(RecordsOf(DumpOf(data, {"--definitions-only", "--without-assignments"})).size(), 202);
  EXPECT_EQ(RecordsOf(DumpOf(data, {"--definitions-only", "--limiter", "many"})).size(), 201);
  EXPECT_EQ(Admin("dump", data, {"--without-assignments"}).exit_code, 2);
}

TEST_F(CustomerLinesTest, AYearMayStartBeforeTheEpoch) {
  const std::string year =
      LimiterWith("y", R"("algo":"fixed_window","limit":9,"calendar":"year","time_zone":"Asia/Tokyo")",
                  R"("period_start_ms":-32400000,"period_end_ms":31503600000)");
  EXPECT_THAT(TryRestore(data, MakeDump({year}, /*time_ms=*/3)).out, StartsWith("Restored 1 limiter"));
}

TEST_F(CustomerLinesTest, WhatHasEndedOrNoLongerSuitsThePolicyIsLeftOutWithAWarning) {
  const std::string plain = R"({"type":"limiter","name":"p","algo":"fixed_window","limit":9,"window_ms":1000})";
  const Finished outcome = TryRestore(
      data, MakeDump({quota, plain, LineAbout("override", "q", "k", R"("limit":1,)" + TimeField("until_ms", kFrozenMs)),
                      LineAbout("ban", "q", "k", R"("count":1,)" + TimeField("forgiven_at_ms", kFrozenMs)),
                      LineAbout("ban", "p", "k", R"("count":1,)" + TimeField("forgiven_at_ms", kFrozenMs + 1)),
                      LineAbout("closed_usage", "q", "k", R"("periods_ago":4,"used":1)"),
                      LineAbout("closed_usage", "q", "k", R"("periods_ago":1,"used":0)")}));
  EXPECT_THAT(outcome.out, StartsWith("Restored 2 limiters, 0 overrides and 0 keys,"));
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("line 4: an override whose 'until_ms' is not after the header's time"),
                                 HasSubstr("line 5: a ban whose 'forgiven_at_ms' is not after the header's time"),
                                 HasSubstr("line 6: a ban needs its limiter to have 'ban', and is left out"),
                                 HasSubstr("line 7: closed usage lies further back than its limiter's 'keep'")));
}

TEST_F(CustomerLinesTest, ABadOrRepeatedLineIsNamedWithItsCause) {
  const std::string ban = R"("count":1,"forgiven_at_ms":7258118401000)";
  const std::vector<std::array<std::string, 3>> bad = {
      {"assignment", R"("plan":"Pro")", "limiter 'q' has no plan 'Pro' among its 'plans' on line 2"},
      {"assignment", R"("plan":"")", "limiter 'q' has no plan ''"},
      {"assignment", R"("plan":null)", "'plan' is missing"},
      {"override", R"("limit":1,"until_ms":7258118401)", "'until_ms' is 7258118401, which looks like seconds"},
      {"ban", R"("count":0,"forgiven_at_ms":7258118401000)", "'count' must be a whole number from 1 to"},
      {"ban", ban + R"(,"until_ms":7258118401001)", "'until_ms' is later than 'forgiven_at_ms'"},
      {"closed_usage", R"("periods_ago":0,"used":1)", "'periods_ago' must be a whole number from 1 to 36"}};
  for (const auto& [type, fields, cause] : bad)
    ExpectRefusal({quota, LineAbout(type, "q", "k", fields)}, "line 3: " + cause);

  const std::vector<std::array<std::string, 3>> repeated = {
      {"assignment", R"("plan":"pro")", "the assignment"},
      {"ban", ban, "the ban"},
      {"closed_usage", R"("periods_ago":2,"used":1)", "the closed usage record with 'periods_ago' 2"}};
  for (const auto& [type, fields, name] : repeated) {
    const std::string line = LineAbout(type, "q", "k", fields);
    ExpectRefusal({quota, line, line}, "line 4: " + name + " for key 'k' of limiter 'q' is already given");
  }
}

}  // namespace
}  // namespace hotkv::test
