// The cursor, floods and retention. timelines/events.txt has what each event says.
#include <gmock/gmock.h>

#include <set>

#include "tests/session/rig.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

class Events : public testing::Test {
 protected:
  struct Walk {
    std::vector<RespValue> events;
    int pages = 0;
    int losses = 0;
  };

  Events() {
    Say("RATELIMIT.DEFINE quota 1 36500d ALGO fixed_window NOTIFY 100");
    Say("RATELIMIT.DEFINE closed 1 1m");
  }

  std::string Say(const std::string& line) { return RigClient(rig).Say(line); }
  // Each is a threshold in `quota`, or with a cost of 2 a refusal.
  void Check(const std::string& limiter, int first, int count, int cost) {
    std::string pipeline;
    for (int key = first; key < first + count; ++key)
      pipeline +=
          EncodeRequest({"RATELIMIT.CHECK", limiter, "{t}" + std::to_string(key), "COST", std::to_string(cost)});
    RigClient(rig).Send(pipeline);
  }
  Walk Follow(std::string& cursor, const std::string& options = "") {
    Walk walk;
    RigClient client(rig);
    Words words = SplitWords("RATELIMIT.EVENTS " + cursor + " " + options);
    for (bool more = true; more; ++walk.pages) {
      const RespValue page = client.Call(words);
      cursor = words[1] = page.items.at(0).text;
      more = page.items.at(1).Integer() == 1;
      walk.losses += static_cast<int>(page.items.at(2).Integer());
      walk.events.insert(walk.events.end(), page.items.at(3).items.begin(), page.items.at(3).items.end());
    }
    return walk;
  }
  Walk All(const std::string& options = "") {
    std::string cursor = "0";
    return Follow(cursor, options);
  }
  void Restart() {
    rig.Save();
    rig.Kill();
    rig.Start();
  }

  Rig rig;
};

// Only one machine has these settings and this disk.
class StoredEvents : public Events {
 protected:
  void Configure(const std::string& settings) {
    WriteFile(dir / "hotkv.toml", "[events]\n" + settings);
    ASSERT_TRUE(rig.AdoptConfig(dir / "hotkv.toml").ok());
  }

  TempDir dir;
};

TEST_F(Events, ACursorGivesEachOnceAndInOrderThroughRestarts) {
  std::string cursor = "0";
  std::set<std::string> ids;
  int64_t time_ms = 0;
  for (int round = 0; round < 4; ++round) {
    Check("quota", 50 * round, 50, 1);
    Check("closed", 0, 30, 2);
    rig.EndMinute();
    Check("quota", 1000 + round, 1, 1);
    if (round % 2 == 1) Restart();
    const Walk walk = Follow(cursor, "COUNT 7");
    EXPECT_EQ(walk.losses, 0);
    for (const RespValue& event : walk.events) {
      EXPECT_TRUE(ids.insert(event.Field("id").text).second);
      const int64_t before_ms = std::exchange(time_ms, event.Field("time_ms").Integer());
      EXPECT_GE(time_ms, before_ms);
    }
    EXPECT_EQ(ids.size(), 81 * (round + 1));
  }
  EXPECT_THAT(Follow(cursor).events, testing::IsEmpty());
}

TEST_F(Events, AFloodNamesAThousandKeysAndItsSumsStayExact) {
  Check("closed", 0, 2500, 2);
  Check("closed", 0, 2500, 3);
  Check("quota", 9999, 1, 2);
  rig.EndMinute();
  const Walk walk = All("LIMITER closed COUNT 1000");
  ASSERT_EQ(walk.events.size(), 1001);
  for (const RespValue& event : std::span(walk.events).first(1000)) EXPECT_EQ(event.Field("units").Integer(), 5);
  EXPECT_THAT(walk.events.back().Show(),
              testing::ContainsRegex("key nil cause limit requests 3000 units 7500 .* cost 3 used nil limit nil"));
  EXPECT_EQ(All("KEY {t}9999").events.size(), 1);
}

TEST_F(Events, OneCallsWorkIsBoundedAndSinceSeeks) {
  const std::string padding(4000, 'x');
  std::string pipeline;
  for (int key = 0; key < 600; ++key)
    pipeline += EncodeRequest({"RATELIMIT.CHECK", "closed", std::to_string(key) + padding, "COST", "2"});
  for (int minute = 0; minute < 3; ++minute) {
    RigClient(rig).Send(pipeline);
    rig.EndMinute();
  }
  const std::string since = std::to_string(rig.service().clock.Read().wall_ms());
  Check("closed", 7, 1, 2);
  rig.EndMinute();
  const Walk searched = All("KEY {t}7");
  EXPECT_EQ(searched.events.size(), 1);
  EXPECT_GT(searched.pages, 1);
  const Walk sought = All("SINCE " + since);
  EXPECT_EQ(sought.events.size(), 1);
  EXPECT_EQ(sought.pages, 1);
}

TEST_F(Events, APipelineAndATransactionReadThem) {
  RigClient client(rig);
  const std::string read = EncodeRequest({"RATELIMIT.EVENTS", "0"});
  const std::string replies = client.Send(read + read + EncodeRequest({"RATELIMIT.CHECK", "quota", "a"}) + read);
  EXPECT_THAT(replies, testing::ContainsRegex("^[^y]*type[^y]*key[^y]*$"));
  client.Say("HELLO 3");
  for (const char* line : {"MULTI", "RATELIMIT.EVENTS 0 KEY a", "RATELIMIT.CHECK closed a", "RATELIMIT.EVENTS x"})
    client.Say(line);
  const std::string reply = client.Send(EncodeRequest({"EXEC"}));
  EXPECT_THAT(reply, testing::ContainsRegex("%11\r\n.*threshold.*\\*5\r\n:1\r\n.*-ERR invalid cursor"));
}

TEST_F(Events, ACursorOfAnotherRecordHasLostEventsAndStartsAgain) {
  Check("quota", 0, 3, 1);
  std::string cursor = "2-ffffffffffffff.3-ffffffffffffff";
  const Walk walk = Follow(cursor, "COUNT 1");
  EXPECT_EQ(walk.losses, 1);
  EXPECT_EQ(walk.events.size(), 3);
}

TEST_F(StoredEvents, DenialsNeverPushOtherEventsOut) {
  Configure("max_size = '64KiB'");
  std::string of_all = "0";
  Follow(of_all);
  std::string of_thresholds = of_all;
  Check("quota", 0, 300, 1);
  for (int minute = 0; minute < 10; ++minute) {
    Check("closed", 0, 1000, 2);
    rig.EndMinute();
    rig.Save();
  }
  size_t stored_bytes = 0;
  for (const auto& [key, value] : rig.rows().rows(Family::kEvents)) stored_bytes += key.size() + value.size();
  EXPECT_THAT(stored_bytes, testing::AllOf(testing::Gt(48 << 10), testing::Le(65 << 10)));
  Restart();
  const Walk thresholds = Follow(of_thresholds, "TYPE threshold");
  EXPECT_EQ(thresholds.events.size(), 300);
  EXPECT_EQ(thresholds.losses, 0);
  EXPECT_EQ(Follow(of_all).losses, 1);
  EXPECT_EQ(All().losses, 0);
}

TEST_F(StoredEvents, TheSettingsShortenTheRecordOrTurnItOff) {
  Configure("retention = '1h'");
  Check("quota", 0, 1, 1);
  rig.Save();
  rig.Advance(1'800'000'000);
  Check("quota", 1, 1, 1);
  rig.Save();
  rig.Advance(1'801'000'000);
  EXPECT_EQ(All().events.size(), 1);
  Configure("max_size = 0");
  Check("quota", 2, 1, 1);
  Check("closed", 0, 1, 2);
  rig.EndMinute();
  EXPECT_THAT(All().events, testing::IsEmpty());
  EXPECT_EQ(rig.rows().rows(Family::kEvents).size(), 1);
}

TEST_F(StoredEvents, AnEventThatACrashMayForgetIsNotShown) {
  Check("quota", 0, 1, 1);
  std::string cursor = "0";
  EXPECT_EQ(Follow(cursor).events.size(), 1);
  rig.set_disk(Rig::Disk::kFails);
  Check("quota", 1, 1, 1);
  EXPECT_THAT(Say("RATELIMIT.EVENTS " + cursor), testing::Not(testing::HasSubstr("threshold")));
  rig.Kill();
  rig.Start();
  Check("quota", 1, 1, 1);
  const Walk walk = Follow(cursor);
  EXPECT_EQ(walk.events.size(), 1);
  EXPECT_EQ(walk.losses, 0);
}

TEST_F(StoredEvents, AStopWithinAMinuteLeavesItOneEvent) {
  rig.Advance(20'000'000);
  for (int run = 0; run < 3; ++run) {
    Check("closed", 0, 1, 2);
    rig.service().persistence.events().SaveSums();
    Restart();
  }
  rig.EndMinute();
  EXPECT_EQ(All().events.at(0).Field("requests").Integer(), 3);
  Restart();
  rig.EndMinute();
  EXPECT_EQ(All().events.size(), 1);
}

TEST_F(StoredEvents, ARescueLeavesTheOldOnesBehindAndSaysSo) {
  Check("quota", 0, 2, 1);
  const std::string behind = RigClient(rig).Call({"RATELIMIT.EVENTS", "0", "COUNT", "1"}).items.at(0).text;
  std::string cursor = "0";
  Follow(cursor);
  MemoryStore fresh;
  Persistence& persistence = rig.service().persistence;
  persistence.Rescue(rig.OpenerOf(fresh), ColdCopier::OnDamage::kFail);
  WaitUntil("it is rescued", [&] {
    rig.RunLoop();
    return !persistence.health().rescuing();
  });
  Check("quota", 2, 1, 1);
  for (auto [from, losses] : {std::pair(behind, 1), std::pair(cursor, 0)}) {
    const Walk walk = Follow(from);
    EXPECT_EQ(walk.events.size(), 1);
    EXPECT_EQ(walk.losses, losses);
  }
  rig.Kill();
}

TEST_F(StoredEvents, DamageIsAnErrorAndNoGap) {
  Check("quota", 0, 1, 1);
  rig.Save();
  rig.rows().rows(Family::kEvents).begin()->second += "\xFF";
  EXPECT_EQ(Say("RATELIMIT.EVENTS 0"), "-MISCONF the events cannot be read from the store");
}

}  // namespace
}  // namespace hotkv::test
