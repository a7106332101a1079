// What clients hear when keys are on the disk. That their answers stay the same is shown by cold_suites_test.
#include <gmock/gmock.h>

#include "daemon/commands/named_keys.h"
#include "storage/layout.h"
#include "tests/session/rig.h"
#include "tests/support/process.h"

namespace hotkv::test {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

class ColdKeysTest : public testing::Test {
 protected:
  static constexpr size_t kCap = size_t{1} << 20;
  static constexpr const char* kUnreadable = "MISCONF nothing was done, because a cold key cannot be read";

  ColdKeysTest() {
    client->Say("RATELIMIT.CREATE l 9 86400000");
    client->Say("RATELIMIT.CHECK l cold COST 4");
    rig.MakeKeysCold();
    client->Say("RATELIMIT.CHECK l hot COST 2");
  }

  ColdKeys& cold_keys() { return rig.service().persistence.cold_keys(); }
  MemoryBudget& memory() { return rig.service().registry().memory(); }
  int64_t Figure(const std::string& field) {
    const std::string info = client->Say("INFO");
    return std::stoll(info.substr(info.find("\n" + field + ":") + field.size() + 2));
  }
  std::vector<std::string> Replies(std::string_view requests) {
    const std::string output = client->Send(requests);
    std::vector<std::string> shown;
    for (std::string_view rest = output; !rest.empty();) shown.push_back(TakeReply(rest).value().Show());
    return shown;
  }
  // Checks so many keys once, and returns how many replies were the expected one.
  int64_t CheckKeys(const std::string& prefix, int count, const std::string& expected = "[1 8 0 9 0]") {
    constexpr int kPipeline = 500;
    int64_t as_expected = 0;
    for (int first = 0; first < count; first += kPipeline) {
      std::string requests;
      for (int i = first; i < std::min(count, first + kPipeline); ++i)
        requests += "RATELIMIT.CHECK l " + prefix + std::to_string(i) + "\n";
      as_expected += std::ranges::count(Replies(requests), expected);
      rig.Advance(25'000);
      rig.Save();
    }
    return as_expected;
  }
  void RunUntil(const std::string& what, const std::function<bool()>& is_done) {
    WaitUntil(what, [&] {
      rig.Advance(1'000'000);
      rig.Save();
      return is_done();
    });
  }
  void Restart() {
    rig.Save();
    client.reset();
    rig.Kill();
    rig.Start();
    client.emplace(rig);
  }

  Rig rig;
  std::optional<RigClient> client{rig};
};

TEST_F(ColdKeysTest, OnlyTheClientWithAColdKeyWaitsAndItsRepliesKeepTheirOrder) {
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  EXPECT_THAT(Replies("RATELIMIT.CHECK l hot\nRATELIMIT.CHECK l cold\nRATELIMIT.CHECK l hot\n"),
              ElementsAre("[1 6 0 9 2]"));
  rig.RunLoop();
  EXPECT_EQ(RigClient(rig).Say("RATELIMIT.CHECK l hot"), "[1 5 0 9 3]");
  EXPECT_THAT(Replies(""), ElementsAre());
  rig.set_disk(Rig::Disk::kWorks);
  rig.set_hurried(false);
  EXPECT_THAT(Replies(""), ElementsAre("[1 4 0 9 4]", "[1 4 0 9 4]"));
}

TEST_F(ColdKeysTest, NoHotKeyInAPipelinePassesForAColdOne) {
  const std::string hot = "RATELIMIT.PEEK l hot\n";
  for (const std::string& before : {hot + hot, hot + "RATELIMIT.PEEK missing hot\n", hot + "RATELIMIT.PEEK l\n",
                                    "RATELIMIT.CHECK l hot ID " + std::string(200, 'i') + "\n", hot + "PING\n"}) {
    for (const std::string_view request :
         {"RATELIMIT.CHECK l cold COST 6\n", "RATELIMIT.CHECKALL 2 l hot 0 l cold 6\n"}) {
      rig.MakeKeysCold();
      client->Say("RATELIMIT.PEEK l hot");
      const std::string pipeline = std::string(before).append(request).append(hot);
      EXPECT_THAT(Replies(pipeline).end()[-2], StartsWith("[0 ")) << pipeline;
    }
  }
}

TEST_F(ColdKeysTest, WithoutMaxDiskTheClosedPeriodsOfAFloodMakeRoomForLiveKeys) {
  constexpr int kFlood = 30'000;
  cold_keys().set_max_disk(0);
  memory().set_cap(kCap);
  client->Say("RATELIMIT.DROP l");
  client->Say("RATELIMIT.DEFINE l 9 day ALGO fixed_window KEEP 3");
  RunUntil("no key is cold", [&] { return !cold_keys().in_use(); });
  client->Say("RATELIMIT.CHECK l customer COST 7");
  const int64_t admitted = CheckKeys("a", kFlood);
  ASSERT_LT(admitted, kFlood);
  EXPECT_FALSE(cold_keys().in_use()) << "a key in use stays in memory";

  for (const char* prefix : {"b", "c"}) {
    rig.Advance(86'400'000'000);
    RunUntil("there is room", [&] { return memory().bytes() < kCap / 2; });
    EXPECT_EQ(client->Say("RATELIMIT.CHECK l customer"), "[1 8 0 9 0]");
    EXPECT_GT(CheckKeys(prefix, kFlood), admitted * 9 / 10);
  }
  Restart();
  for (const auto& [key, used] : {std::pair("customer", 7), {"a0", 1}}) {
    EXPECT_EQ(client->Call({"RATELIMIT.INFO", "l", key, "PERIOD", "2"}).Field("current").Integer(), used) << key;
  }
}

TEST_F(ColdKeysTest, AKeyThatCannotBeReadGivesAnErrorAndNoAllowance) {
  rig.set_disk(Rig::Disk::kUnreadable);
  const auto error = StartsWith(std::string("-") + kUnreadable);
  EXPECT_THAT(Replies("RATELIMIT.CHECK l cold\nRATELIMIT.CHECKALL 2 l hot 1 l cold 1\nRATELIMIT.CHECK l new\n"
                      "RATELIMIT.KEYS l 0\nRATELIMIT.CHECK l hot\n"),
              ElementsAre(error, error, "[1 8 0 9 0]", error, "[1 6 0 9 2]"));
  EXPECT_THAT(Replies("MULTI\nRATELIMIT.CHECK l hot\nRATELIMIT.RESET l cold\nEXEC\nRATELIMIT.PEEK l hot\n"),
              ElementsAre("+OK", "+QUEUED", "+QUEUED", StartsWith("-EXECABORT"), "[1 6 0 9 3]"));
  EXPECT_GT(Figure("cold_read_failures"), 0);
  rig.set_disk(Rig::Disk::kWorks);
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l cold"), "[1 5 0 9 4]");
}

TEST_F(ColdKeysTest, NewKeysNeedNoReadWhileTheFilterGrowsAndAfterARestart) {
  constexpr int kKeys = 20'000;
  const size_t first_bytes = cold_keys().filter().bytes();
  CheckKeys("a", kKeys);
  rig.MakeKeysCold();
  for (const char* prefix : {"b", "c"}) {
    RunUntil("the filter has every key", [&] { return cold_keys().filter().is_current(); });
    EXPECT_GT(Figure("cold_filter_bytes"), 10 * first_bytes);
    const int64_t reads = Figure("cold_reads");
    EXPECT_EQ(CheckKeys(prefix, 2000), 2000);
    EXPECT_LT(Figure("cold_reads") - reads, 100);
    Restart();
    cold_keys().set_max_disk(kMaxInteger);
  }
  RunUntil("the filter has every key", [&] { return cold_keys().filter().is_current(); });
  EXPECT_EQ(CheckKeys("a", kKeys, "[1 7 0 9 1]"), kKeys);
}

TEST_F(ColdKeysTest, NoKeyPassesForNewWhileTheRowsCannotBeScanned) {
  // It sorts before the other rows.
  rig.rows().rows(Family::kCold)[RowKey(0)] = "x";
  Restart();
  cold_keys().set_max_disk(kMaxInteger);
  RunUntil("the scan has failed twice", [&] { return Figure("cold_read_failures") >= 2; });
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l cold"), "[1 5 0 9 4]");
}

TEST_F(ColdKeysTest, NewKeysWaitWhileNoneCanLeaveAndHotOnesDoNot) {
  CheckKeys("a", 20'000);
  rig.MakeKeysCold();
  CheckKeys("hot", 1);
  CheckKeys("hot", 1);
  memory().set_cap(kCap);
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  const Limiter& limiter = *rig.service().registry().Find("l");
  size_t unanswered = 0;
  for (int number = 0; unanswered == 0;) {
    ASSERT_LT(memory().bytes(), kCap / 4 * 5);
    std::string requests;
    while (unanswered < 500) {
      const std::string key = std::to_string(number++);
      if (cold_keys().filter().MayBeCold(limiter, limiter.Hash(key))) continue;
      requests += "RATELIMIT.CHECK l " + key + "\n";
      ++unanswered;
    }
    unanswered -= Replies(requests).size();
  }
  EXPECT_TRUE(cold_keys().holds_back_new_keys());
  EXPECT_EQ(RigClient(rig).Say("RATELIMIT.CHECK l hot0"), "[1 6 0 9 2]");
  rig.set_disk(Rig::Disk::kWorks);
  rig.set_hurried(false);
  EXPECT_THAT(Replies(""), testing::AllOf(testing::SizeIs(unanswered), testing::Each("[1 8 0 9 0]")));
}

TEST_F(ColdKeysTest, ADamagedRowGivesAnError) {
  ASSERT_EQ(rig.rows().rows(Family::kCold).size(), 1);
  rig.rows().rows(Family::kCold).begin()->second += "x";
  for (const char* command : {"RATELIMIT.CHECK l cold", "RATELIMIT.KEYS l 0"})
    EXPECT_THAT(client->Say(command), StartsWith(std::string("-") + kUnreadable));
}

TEST_F(ColdKeysTest, ARescueFollowsTheKeysThatMoveWhileItCopiesAndCountsThemAnew) {
  constexpr int kKeys = 9000;
  rig.rows().rows(Family::kCold).begin()->second += "x";
  CheckKeys("k", kKeys);
  rig.MakeKeysCold();
  EXPECT_THAT(client->Say("RATELIMIT.CHECK l cold"), testing::EndsWith(std::string(kColdDamageAdvice)));

  Persistence& persistence = rig.service().persistence;
  MemoryStore fresh;
  persistence.Rescue(rig.OpenerOf(fresh), ColdCopier::OnDamage::kLeaveOut);
  int rounds = 0;
  for (; persistence.health().rescuing(); ++rounds) {
    ASSERT_EQ(CheckKeys("new" + std::to_string(rounds) + ":", 50), 50);
    ASSERT_EQ(client->Say("RATELIMIT.RESET l k" + std::to_string(rounds)), "+OK");
    rig.MakeKeysCold();
  }
  EXPECT_GT(rounds, 1);
  rig.MakeKeysCold();
  EXPECT_EQ(cold_keys().rows().count(), kKeys + 1 + (49 * rounds));
  EXPECT_EQ(std::ssize(fresh.rows(Family::kCold)), cold_keys().rows().count());

  client.reset();
  rig.Kill();
  for (size_t i = 0; i < kFamilyCount; ++i)
    rig.rows().rows(static_cast<Family>(i)) = fresh.rows(static_cast<Family>(i));
  rig.Start();
  client.emplace(rig);
  EXPECT_EQ(client->Call({"RATELIMIT.STATS", "l"}).Field("unique_keys").Integer(), kKeys + 1 + (49 * rounds));
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l cold"), "[1 9 0 9 0]");
  EXPECT_EQ(CheckKeys("k", kKeys, "[1 7 0 9 1]"), kKeys - rounds);
}

TEST_F(ColdKeysTest, ARescueThatCannotCopyChangesNothing) {
  Persistence& persistence = rig.service().persistence;
  MemoryStore fresh;
  const auto refuse = [](StorageThread::Access) { return absl::InternalError("No space left on device"); };
  for (const Rig::Disk disk : {Rig::Disk::kWorks, Rig::Disk::kUnreadable}) {
    rig.set_disk(disk);
    persistence.Rescue(disk == Rig::Disk::kWorks ? refuse : rig.OpenerOf(fresh), ColdCopier::OnDamage::kLeaveOut);
    RunUntil("it has given up", [&] { return !persistence.health().rescuing(); });
  }
  rig.set_disk(Rig::Disk::kWorks);
  Restart();
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l cold"), "[1 5 0 9 4]");
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l hot"), "[1 7 0 9 2]");
}

TEST_F(ColdKeysTest, AReadThatTakesTooLongGivesAnError) {
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  EXPECT_THAT(Replies("RATELIMIT.CHECK l cold\nPING\n"), ElementsAre());
  rig.Advance(kSavePatienceUs);
  rig.RunLoop();
  EXPECT_THAT(Replies(""),
              ElementsAre(StartsWith("-MISCONF nothing was done, because the store took too long"), "+PONG"));
}

TEST_F(ColdKeysTest, ARequestThatNoLongerNeedsItsReadLeavesTheWaitList) {
  rig.set_disk(Rig::Disk::kStalls);
  rig.set_hurried(true);
  const WaitList& waiters = rig.service().persistence.cold_waiters();
  EXPECT_THAT(Replies("RATELIMIT.DEFINE other 1 1s\nRATELIMIT.KEYS l 0\nPING\nRATELIMIT.PEEK other k\n"),
              ElementsAre());
  ASSERT_FALSE(waiters.empty());
  RigClient(rig).Send("RATELIMIT.DROP l\n");
  // As when a batch has been saved, for which the first reply waits.
  rig.service().persistence.waiters().WakeReady();
  EXPECT_THAT(Replies(""), ElementsAre());
  EXPECT_TRUE(waiters.empty());
  rig.set_disk(Rig::Disk::kWorks);
  rig.Save();
  EXPECT_THAT(Replies(""), ElementsAre("+OK", StartsWith("-ERR limiter not found"), "+PONG", "[1 1 0 1 0]"));
}

TEST(WaitList, AWaiterHasOnePlaceWithItsEarliestDeadlineAndEitherMayGoFirst) {
  struct Counter final : WaitList::Waiter {
    void OnWake() override { ++wakes; }
    int wakes = 0;
  };
  Counter lasting;
  WaitList list;
  for (const int64_t deadline_us : {3, 2, 4}) list.Add(lasting, deadline_us);
  list.Add(*std::make_unique<Counter>(), 2);
  list.WakeOverdue(1);
  EXPECT_EQ(lasting.wakes, 0);
  list.WakeOverdue(2);
  EXPECT_EQ(lasting.wakes, 1);
  list.Add(*std::make_unique<Counter>(), 2);
  EXPECT_TRUE(list.empty());
  list.Add(lasting, 3);
}

TEST_F(ColdKeysTest, AResetKeyDoesNotComeBackFromARowWhoseRemovalIsNotSaved) {
  rig.set_disk(Rig::Disk::kFails);
  EXPECT_EQ(client->Say("RATELIMIT.CHECK l other"), "[1 8 0 9 0]");
  EXPECT_EQ(client->Say("RATELIMIT.RESET l cold"), "+OK");
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l cold"), "[1 9 0 9 0]");
}

TEST_F(ColdKeysTest, AFloodAndAScanStayWithinTheCapAndLeaveTheHotKeysInMemory) {
  constexpr int kHot = 5000;
  constexpr int kFlood = 60'000;
  memory().set_cap(kCap);
  CheckKeys("hot", kHot);
  ASSERT_EQ(CheckKeys("hot", kHot, "[1 7 0 9 1]"), kHot);
  EXPECT_EQ(CheckKeys("flood", kFlood), kFlood);
  EXPECT_EQ(CheckKeys("flood", kFlood, "[1 7 0 9 1]"), kFlood);
  EXPECT_LT(memory().bytes(), kCap);
  EXPECT_EQ(client->Call({"RATELIMIT.STATS", "l"}).Field("unique_keys").Integer(), kHot + kFlood + 2);

  const int64_t reads = Figure("cold_reads");
  EXPECT_EQ(CheckKeys("hot", kHot, "[1 6 0 9 2]"), kHot);
  EXPECT_EQ(Figure("cold_reads"), reads);
}

TEST_F(ColdKeysTest, WarmKeysGiveWayWhenTheyFillTheMemory) {
  memory().set_cap(kCap / 4);
  for (int round = 0; round < 40; ++round) {
    const std::string prefix = std::to_string(round) + ":";
    ASSERT_EQ(CheckKeys(prefix, 400), 400);
    ASSERT_EQ(CheckKeys(prefix, 400, "[1 7 0 9 1]"), 400);
  }
  EXPECT_LT(memory().bytes(), kCap / 4);
}

TEST_F(ColdKeysTest, NewKeysGetOomOnlyWhenMemoryAndDiskAreFullAndKnownKeysGoOn) {
  memory().set_cap(kCap / 4);
  cold_keys().set_max_disk(kCap / 4);
  const auto admitted = static_cast<int>(CheckKeys("k", 20'000));
  EXPECT_TRUE(cold_keys().disk_full() && memory().full());
  EXPECT_THAT(client->Say("RATELIMIT.CHECK l new"), StartsWith("-OOM"));
  EXPECT_EQ(CheckKeys("k", admitted, "[1 7 0 9 1]"), admitted);
  EXPECT_LT(memory().bytes(), kCap / 2);
  EXPECT_LT(cold_keys().rows().bytes(), kCap / 2);
}

TEST_F(ColdKeysTest, WhatCannotGoColdIsStillBoundedByTheCap) {
  memory().set_cap(kCap / 16);
  std::string reply;
  for (int id = 0; id < 5000 && !reply.starts_with("-OOM"); ++id) {
    reply = client->Say("RATELIMIT.ADJUST l hot -1 ID " + std::to_string(id));
    rig.Advance(1000);
  }
  EXPECT_THAT(reply, StartsWith("-OOM"));
  EXPECT_LT(memory().bytes(), kCap / 8);
}

TEST_F(ColdKeysTest, RowsLeaveTheDiskOnceTheyRunOutOrTheirLimiterIsDropped) {
  client->Say("RATELIMIT.DEFINE l 9 30d PLAN pro 20");
  client->Say("RATELIMIT.ASSIGN k1 pro l");
  client->Say("RATELIMIT.CREATE dropped 9 86400000");
  client->Say("RATELIMIT.CHECK dropped k");
  CheckKeys("k", 5000);
  rig.MakeKeysCold();
  ASSERT_EQ(rig.rows().rows(Family::kCold).size(), 5003);

  client->Say("RATELIMIT.DROP dropped");
  Restart();
  cold_keys().set_max_disk(kMaxInteger);
  RunUntil("the dropped limiter's row is gone", [&] { return cold_keys().rows().count() == 5002; });
  client->Say("RATELIMIT.DEFINE l 9 1s PLAN pro 20");
  RunUntil("the usage is gone",
           [&] { return client->Call({"RATELIMIT.STATS", "l"}).Field("unique_keys").Integer() == 0; });
  rig.Save();
  EXPECT_EQ(rig.rows().rows(Family::kCold).size(), 1);
  EXPECT_THAT(client->Say("RATELIMIT.DEFINE l 9 1s"), testing::HasSubstr("plan is in use"));
  EXPECT_EQ(client->Say("RATELIMIT.KEYS l 0 PLAN pro"), "[0 [[k1 0 20]]]");
}

TEST_F(ColdKeysTest, WithoutMaxDiskTheKeysComeBackByThemselves) {
  CheckKeys("k", 5000);
  rig.MakeKeysCold();
  Restart();
  EXPECT_EQ(client->Say("RATELIMIT.PEEK l cold"), "[1 5 0 9 4]");
  RunUntil("no key is cold", [&] { return !cold_keys().in_use(); });
  Restart();
  EXPECT_TRUE(rig.rows().rows(Family::kCold).empty());
  EXPECT_EQ(CheckKeys("k", 5000, "[1 7 0 9 1]"), 5000);
}

TEST_F(ColdKeysTest, WithoutMaxDiskKeysThatComeBackStayNearTheCap) {
  CheckKeys("k", 20'000);
  rig.MakeKeysCold();
  Restart();
  memory().set_cap(kCap / 4);
  EXPECT_EQ(CheckKeys("k", 20'000, "[1 7 0 9 1]"), 20'000);
  EXPECT_LT(memory().bytes(), kCap / 2);
}

TEST_F(ColdKeysTest, TheKeysOfALimiterThatGetsMaxKeysComeBackIntoABusyMemory) {
  client->Say("RATELIMIT.CREATE capped 9 86400000");
  client->Say("RATELIMIT.CHECK capped k");
  rig.MakeKeysCold();
  memory().set_cap(kCap / 4);
  for (int batch = 0; memory().bytes() < kCap / 4 / 100 * 82; ++batch) CheckKeys(std::to_string(batch) + ":", 20);
  client->Say("RATELIMIT.DEFINE capped 9 86400000 MAXKEYS 5");
  const Limiter& capped = *rig.service().registry().Find("capped");
  RunUntil("its key is back", [&] { return !capped.has_cold_rows(); });
  EXPECT_EQ(capped.keys().size(), 1);
}

TEST_F(ColdKeysTest, APipelineOfKeysHoldsOneRangeAtATime) {
  rig.set_hurried(true);
  std::string requests;
  for (int cursor = 0; cursor < 40; ++cursor) requests += "RATELIMIT.KEYS l " + std::to_string(cursor) + "\n";
  size_t replies = Replies(requests).size();
  WaitUntil("all are answered", [&] {
    EXPECT_LT(client->session().buffered_bytes(), 2 * ColdRead::kRangeBytes);
    rig.RunLoop();
    return (replies += Replies("").size()) == 40;
  });
}

TEST_F(ColdKeysTest, KeysListsEachKeyOnceWhileKeysMoveAndBringsNoneBack) {
  CheckKeys("k", 7000);
  std::multiset<std::string> listed;
  std::string cursor = "0";
  do {
    const RespValue page = client->Call({"RATELIMIT.KEYS", "l", cursor, "MATCH", "k*", "COUNT", "900"});
    cursor = page.items.at(0).Show();
    for (const RespValue& key : page.items.at(1).items) listed.insert(key.items.at(0).Show());
    rig.MakeKeysCold();
    CheckKeys("k", 500);
  } while (cursor != "0");
  EXPECT_EQ(listed.size(), 7000);
  EXPECT_EQ(std::set(listed.begin(), listed.end()).size(), 7000);
  EXPECT_EQ(Figure("hot_keys"), 500);
}

TEST(NamedKeys, AreThoseOfEachCommandThatTakesKeys) {
  const std::map<std::string, std::string> expected = {{"ratelimit.check a k COST 2", "a/k "},
                                                       {"ratelimit.peek a k", "a/k "},
                                                       {"ratelimit.reset a k", "a/k "},
                                                       {"ratelimit.adjust a k 1", "a/k "},
                                                       {"ratelimit.override a k 1", "a/k "},
                                                       {"ratelimit.info a k", "a/k "},
                                                       {"ratelimit.info a", ""},
                                                       {"ratelimit.overrides a AFTER k", ""},
                                                       {"ratelimit.assign k pro a b", "a/k b/k "},
                                                       {"ratelimit.anchor k DEFAULT CARRY a b", "a/k b/k "},
                                                       {"ratelimit.grant a k id 1 UNTIL 2031-01-01", "a/k "},
                                                       {"ratelimit.checkall 2 a k 1 ID j 1", "a/k ID/j "},
                                                       {"ratelimit.checkall 1 a k 1 ID x", "a/k "},
                                                       {"ratelimit.hold id 1s 2 a k 1 b j 1", "a/k b/j "},
                                                       {"ratelimit.settle id 2 a k 1 b j 1", "a/k b/j "},
                                                       {"ratelimit.hits ALWAYS 2 a k 1 5 b j 1 5", "a/k b/j "},
                                                       {"ratelimit.throttle a k 1 1 1", "a/k "},
                                                       {"cl.throttle k 1 1 1", "cl.throttle/k "}};
  for (const auto& [line, keys] : expected) {
    const Words words = SplitWords(line);
    const std::vector<std::string_view> arguments(words.begin(), words.end());
    const auto command = std::ranges::find(LimiterCommands(), words[0], [](const auto& row) { return row.info.name; });
    std::string found;
    ForEachNamedKey(*command, arguments, [&found](std::string_view name, std::string_view key) {
      found += std::string(name) + "/" + std::string(key) + " ";
    });
    EXPECT_EQ(found, keys) << line;
  }
}

}  // namespace
}  // namespace hotkv::test
