// What bounds plans, overrides, bans, closed periods and KEYS, and how their memory comes back. tests/model has their
// rules.
#include <gtest/gtest.h>

#include <map>
#include <string>

#include "limiter/periods/key_periods.h"
#include "limiter/reports/key_search.h"
#include "limiter/saving/applier.h"
#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

constexpr int kSlice = LimitEditor::kTidySlice;

Policy WithPlan(Policy policy, int64_t limit) {
  policy.plans.push_back({"pro", limit});
  return policy;
}

Policy WithBan(Policy policy, int64_t ban_ms, int64_t forgive_ms) {
  policy.ban_ms = {ban_ms};
  policy.forgive_ms = forgive_ms;
  return policy;
}

Policy WithKeep(Policy policy, int64_t keep) {
  policy.keep = keep;
  return policy;
}

// The keys "0", "1" and so on get a limit of 100, and use it up.
void FillOverrides(Rig& rig, int count, int64_t ttl_ms = 0) {
  for (int i = 0; i < count; ++i) {
    rig.Override(std::to_string(i), 100, ttl_ms);
    ASSERT_TRUE(rig.Check(std::to_string(i), 100).allowed);
  }
}

size_t FormerPolicies(Rig& rig) { return rig.limiter().limits().former_policies().size(); }
size_t TakeRowsToWrite(Rig& rig) { return rig.changes().TakeDefinitions().size(); }

TEST(FormerPolicies, ADefineWritesOneRowAndTheSweeperRewritesTheOverrides) {
  Rig rig(Bucket(10, 100 * kSecond));
  FillOverrides(rig, 3 * kSlice);
  TakeRowsToWrite(rig);
  rig.At(10 * kSecond).Define(Bucket(10, 50 * kSecond));
  rig.At(20 * kSecond).Define(Bucket(10, 200 * kSecond));
  rig.Define(Bucket(10, 200 * kSecond));
  EXPECT_EQ(TakeRowsToWrite(rig), 3);
  for (int round = 0; FormerPolicies(rig) > 0; ++round) {
    ASSERT_LT(round, 10);
    rig.At((20 * kSecond) + (10 * round)).Sweep();
    EXPECT_LE(TakeRowsToWrite(rig), kSlice);
  }
  rig.At(40 * kSecond);
  for (int i = 0; i < 3 * kSlice; ++i) ASSERT_EQ(rig.Peek(std::to_string(i)).current, 100 - 10 - 20 - 10) << i;
}

TEST(FormerPolicies, AStreamOfDefinesDoesNotPileThemUp) {
  Rig rig(Bucket(10, 100 * kSecond));
  FillOverrides(rig, 2 * kSlice);
  for (int second = 1; second <= 40; ++second) {
    rig.At(second * kSecond).Define(Bucket(10, (second % 2 == 0 ? 100 : 200) * kSecond));
    ASSERT_LT(FormerPolicies(rig), 16);
  }
  for (int i = 0; i < 2 * kSlice; ++i) ASSERT_EQ(rig.Peek(std::to_string(i)).current, 100 - 20 - 10) << i;
}

TEST(FormerPolicies, ASliceHasFewerOverridesWhenEachHasManyToFollow) {
  Rig rig(Bucket(10, kSecond));
  Definition definition = rig.limiter().definition();
  FillOverrides(rig, kSlice);
  for (int i = 1; i <= 500; ++i)
    definition.former_policies.push_back({Bucket(10, kSecond + i), kTestStart.steady_us + i});
  Applier(rig.limiter()).LoadDefinition(definition);
  TakeRowsToWrite(rig);
  EXPECT_GE(LimitEditor(rig.limiter(), rig.At(1).operation()).Tidy(), kSlice);
  EXPECT_EQ(TakeRowsToWrite(rig), kSlice / 10);
}

TEST(FormerPolicies, WhileThereAreManyTheSweeperLeavesKeysWithAnOverrideForLater) {
  Rig rig(Bucket(10, kSecond));
  FillOverrides(rig, kSlice);
  rig.Check("plain");
  Definition definition = rig.limiter().definition();
  for (int i = 1; i <= 500; ++i)
    definition.former_policies.push_back({Bucket(10, kSecond + i), kTestStart.steady_us + i});
  Applier(rig.limiter()).LoadDefinition(definition);
  rig.At(kMinute).Sweep();
  EXPECT_EQ(rig.key_count(), kSlice);
  for (int second = 1; second < 20; ++second) rig.At(kMinute + (second * kSecond)).Sweep();
  EXPECT_EQ(std::pair(FormerPolicies(rig), rig.key_count()), (std::pair<size_t, size_t>(0, 0)));
}

TEST(OverridesThatEnd, GoInSlicesAndGiveAllTheirMemoryBack) {
  for (const Policy& policy : {Sliding(5, kSecond), Bucket(5, kSecond)}) {
    Rig rig(policy);
    const size_t empty_bytes = rig.registry().memory().bytes();
    FillOverrides(rig, 3 * kSlice, kMinute);
    TakeRowsToWrite(rig);
    for (int round = 0; round < 5; ++round) {
      rig.At(kMinute + (10 * round)).Sweep();
      EXPECT_LE(TakeRowsToWrite(rig), kSlice);
    }
    EXPECT_EQ(rig.registry().memory().bytes(), empty_bytes);
  }
}

TEST(OverridesThatEnd, LetASweepFreeAKeyThatDrainsFasterAfterwards) {
  Rig rig(Bucket(1000, 1000 * kSecond));
  rig.Override("k", 1, 10 * kSecond);
  rig.Adjust("k", 5);
  rig.Sweep();
  rig.At(14 * kSecond).Sweep();
  EXPECT_EQ(rig.key_count(), 1);
  rig.At(16 * kSecond).Sweep();
  EXPECT_EQ(rig.key_count(), 0);
}

TEST(Assignments, NeedRoomOnlyForANewKey) {
  Rig rig(WithPlan(Sliding(5, kSecond), 9));
  rig.Assign("k", "pro");
  rig.registry().memory().set_cap(1);
  const LimitEditor editor(rig.limiter(), rig.operation());
  EXPECT_TRUE(editor.HasRoomToAssign(rig.limiter().Hash("k")));
  EXPECT_FALSE(editor.HasRoomToAssign(rig.limiter().Hash("j")));
}

TEST(Bans, WithoutRoomForOneTheRequestIsOnlyDenied) {
  Rig rig(WithBan(Sliding(1, kSecond), kMinute, kHour));
  for (const char* key : {"known", "known"}) rig.Check(key);
  rig.At(kMinute);
  for (const char* key : {"known", "new"}) rig.Check(key);
  rig.registry().memory().set_cap(1);
  EXPECT_EQ(rig.Check("new"), (Decision{false, 0, kSecond, 1, 1}));
  EXPECT_EQ(rig.Check("known"), (Decision{false, 0, kMinute, 1, 1}));
}

TEST(Bans, RefusalsDuringOneWriteNothingForTheKey) {
  Rig rig(WithBan(Sliding(1, kSecond), kMinute, kHour));
  for (int i = 0; i < 2; ++i) rig.Check("k");
  rig.changes().Clear();
  EXPECT_FALSE(rig.Check("k").allowed);
  EXPECT_FALSE(rig.At(kMinute - 1).Check("k").allowed);
  EXPECT_FALSE(rig.changes().has_records());
}

TEST(Bans, OneThatIsLoadedIntoALimiterWithoutBanCountsForNothing) {
  Rig rig(WithBan(Sliding(1, kSecond), kMinute, kHour));
  for (int i = 0; i < 2; ++i) rig.Check("k");
  Definition definition = rig.limiter().definition();
  definition.policy = Sliding(1, kSecond);
  Applier(rig.limiter()).LoadDefinition(definition);
  EXPECT_TRUE(rig.At(kSecond).Peek("k").allowed);
  EXPECT_TRUE(rig.Check("k").allowed);
}

TEST(Bans, AKeyThatIsFreeAgainTakesNoPlaceAmongMaxKeys) {
  Rig rig(WithPlan(WithMaxKeys(WithBan(Bucket(1, kSecond), kMinute, kHour), 1), 9));
  for (int i = 0; i < 2; ++i) rig.Check("k");
  EXPECT_EQ(rig.At(kMinute - 1).TryCheck("j"), Failure::kMaxKeys);
  EXPECT_EQ(rig.At(kMinute).TryCheck("j"), Failure::kNone);
  rig.Assign("k", "pro");
  rig.Override("k", 5);
  EXPECT_EQ(rig.TryCheck("k"), Failure::kMaxKeys);
}

TEST(Bans, GiveTheirMemoryBackOnceForgivenOrLifted) {
  for (const bool lifted : {false, true}) {
    Rig rig(WithBan(Sliding(1, kSecond), kMinute, kHour));
    const size_t empty_bytes = rig.registry().memory().bytes();
    rig.Fill(4000);
    for (int i = 0; i < 4000; ++i) rig.Check(std::to_string(i));
    rig.At(10 * kSecond).Sweep();
    EXPECT_EQ(rig.key_count(), 4000);
    if (lifted) rig.Define(Sliding(1, kSecond));
    rig.At(lifted ? 20 * kSecond : kMinute).Sweep();
    EXPECT_EQ(rig.key_count(), 0);
    EXPECT_EQ(rig.limiter().entry_count(), lifted ? 0 : 4000);
    rig.At(kMinute + kHour).Sweep();
    EXPECT_EQ(rig.registry().memory().bytes(), empty_bytes);
  }
}

TEST(ClosedPeriods, GiveTheirMemoryBackAsTheyAgeOrAreThrownAway) {
  Rig rig(WithKeep(Fixed(5, kMinute), 3));
  const size_t empty_bytes = rig.registry().memory().bytes();
  for (int minute = 0; minute < 3; ++minute) rig.At(minute * kMinute).Fill(4000);
  rig.At(3 * kMinute).Sweep();
  EXPECT_EQ(rig.key_count(), 0);
  EXPECT_EQ(rig.limiter().entry_count(), 12'000);
  rig.At(4 * kMinute).Sweep();
  EXPECT_EQ(rig.limiter().entry_count(), 8000);
  rig.Define(WithKeep(Fixed(5, kMinute), 0));
  rig.At((4 * kMinute) + (2 * kSecond)).Sweep();
  EXPECT_EQ(rig.limiter().entry_count(), 8000) << "the DEFINE may have been a mistake";
  rig.At((4 * kMinute) + kDay).Sweep();
  EXPECT_EQ(rig.registry().memory().bytes(), empty_bytes);
}

TEST(Customers, ADropGivesAllTheirMemoryBackInSlices) {
  Rig rig(WithPlan(WithBan(WithKeep(Fixed(1, kMinute), 3), kHour, kHour), 1));
  rig.Fill(8000);
  rig.At(kMinute).Fill(8000);
  for (int i = 0; i < 8000; ++i) {
    const std::string key = std::to_string(i);
    rig.Check(key);
    rig.Assign(key, "pro");
    rig.Override(key, 2, kHour);
  }
  rig.registry().Drop(rig.limiter(), rig.operation());
  EXPECT_GT(rig.Sweep(), 2);
  EXPECT_EQ(rig.registry().memory().bytes(), 0);
}

TEST(KeySearch, ListsEachKeyOnceWhileShardsSplitAndUsageMovesToItsClosedPeriod) {
  constexpr int kKeys = 4000;
  Rig rig(WithKeep(Fixed(5, kMinute), 1));
  rig.Fill(kKeys);
  rig.At(kMinute);
  std::map<std::string, int64_t> listed;
  KeyPage page;
  int others = 0;
  do {
    page = KeySearch(rig.limiter(), {.periods_ago = 1}, rig.operation()).NextPage(page.cursor, 300);
    EXPECT_LE(page.keys.size(), 300);
    for (const FoundKey& found : page.keys) listed[found.key] += found.used;
    for (const int end = others + 600; others < end; ++others) rig.Check(std::to_string(others * 7));
    if (others == 3000) rig.Sweep();
  } while (page.cursor != 0);
  EXPECT_EQ(listed.size(), kKeys);
  for (const auto& [key, used] : listed) ASSERT_EQ(used, 1) << key;
}

TEST(ClosedPeriods, AReplicaKeepsThoseThatAPrimaryOfFormat2ClosesBeforeIt) {
  for (const int64_t periods : {1, 2}) {
    Rig rig({.algorithm = Algorithm::kFixedWindow, .limit = 9, .window_ms = kMinute, .keep = 3});
    rig.Check("k", 7);
    Tally later = rig.limiter().tally();
    later.period.number += static_cast<uint64_t>(periods);
    later.period.span.start_ms += periods * kMinute;
    later.period.span.end_ms += periods * kMinute;
    Applier(rig.limiter()).LoadTally(later, Applier::Dates::kRegular);
    rig.At(periods * kMinute).Sweep();
    EXPECT_EQ(KeyPeriods(rig.limiter(), rig.limiter().Hash("k"), rig.operation()).At(periods).used, 7);
  }
}

TEST(KeySearch, ACallThatFindsNothingStillStopsEarly) {
  Rig rig(Sliding(5, kMinute));
  rig.Fill(30'000);
  for (const KeyFilter& filter : {KeyFilter{.pattern = "none"}, KeyFilter{.least_percent = 100}}) {
    const KeyPage page = KeySearch(rig.limiter(), filter, rig.operation()).NextPage(0, 1'000'000);
    EXPECT_TRUE(page.keys.empty());
    EXPECT_GT(page.cursor, 0);
    EXPECT_LT(page.cursor, kLastHash / 4);
  }
}

}  // namespace
}  // namespace hotkv
