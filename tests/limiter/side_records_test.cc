// What bounds holds and receipts, and how their memory comes back. tests/model has their rules.
#include <gtest/gtest.h>

#include <array>
#include <string>

#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

// Makes holds and receipts, each on a key of its own.
void AddSideRecords(Rig& rig, int count) {
  for (int i = 0; i < count; ++i) {
    const std::string key = "a key too long to be held inline " + std::to_string(i);
    ASSERT_EQ(rig.Hold(key, "lapses", 1, kSecond + i), Failure::kNone);
    ASSERT_EQ(rig.Hold(key, "settled", 1), Failure::kNone);
    ASSERT_EQ(rig.Settle(key, "settled", i % 2), Failure::kNone);
    if (i % 3 == 0) rig.Reset(key);
  }
}

class FullMemory : public testing::Test {
 protected:
  FullMemory() {
    EXPECT_EQ(rig.Hold("k", "held", 5), Failure::kNone);
    EXPECT_EQ(rig.Hold("j", "held", 5), Failure::kNone);
    EXPECT_EQ(rig.CheckOnce("k", "checked"), Failure::kNone);
    rig.registry().memory().set_cap(1);
  }

  Failure SettleBoth(std::string_view first, std::string_view second) {
    Limiter& limiter = rig.limiter();
    std::array<RequestPart, 2> parts = {{{&limiter, limiter.Hash(first), 2}, {&limiter, limiter.Hash(second), 2}}};
    return RunRequest({.kind = UsageRequest::Kind::kSettle, .id = "held"}, parts, rig.operation()).failure;
  }

  Rig rig{Sliding(100, kHour)};
};

TEST_F(FullMemory, RefusesWhatNeedsANewHoldOrReceiptAndChangesNothing) {
  EXPECT_EQ(rig.CheckOnce("k", "new"), Failure::kMemoryForId);
  EXPECT_EQ(rig.Hold("k", "new", 1), Failure::kMemoryForId);
  EXPECT_EQ(rig.Settle("k", "new", 0), Failure::kMemoryForId);
  EXPECT_EQ(rig.Run({.kind = UsageRequest::Kind::kAdjust, .id = "new"}, "k", -1), Failure::kMemoryForId);
  EXPECT_EQ(rig.Hold("new", "new", 1), Failure::kMemory);
  EXPECT_EQ(SettleBoth("k", "no hold"), Failure::kMemory);
  EXPECT_EQ(rig.Peek("k").current, 6);
  EXPECT_EQ(rig.totals(), (Totals{.allowed = 11}));
}

TEST_F(FullMemory, StillTakesRepeatsRenewalsDenialsAndPlainChecks) {
  EXPECT_EQ(rig.CheckOnce("k", "checked"), Failure::kNone);
  EXPECT_EQ(rig.CheckOnce("k", "free", 0), Failure::kNone);
  EXPECT_EQ(rig.CheckOnce("k", "denied", 99), Failure::kNone);
  EXPECT_EQ(rig.Hold("k", "held", 7), Failure::kNone);
  EXPECT_EQ(rig.Check("k").current, 8);
}

TEST_F(FullMemory, NeverRefusesToSettleLiveHolds) {
  rig.Define(WithMaxKeys(Sliding(100, kHour), 1));
  EXPECT_EQ(SettleBoth("k", "j"), Failure::kNone);
  EXPECT_EQ(SettleBoth("k", "j"), Failure::kNone);
  EXPECT_EQ(rig.Peek("k").current, 3);
  EXPECT_EQ(rig.Peek("j").current, 2);
}

TEST_F(FullMemory, AShadowLetsANewIdThroughUncounted) {
  rig.Define(AsShadow(Sliding(100, kHour)));
  EXPECT_EQ(rig.CheckOnce("k", "new"), Failure::kNone);
  EXPECT_EQ(rig.Hold("k", "new", 1), Failure::kNone);
  EXPECT_EQ(rig.Peek("k").current, 6);
  EXPECT_EQ(rig.limiter().receipt_count(), 1);
}

TEST(SideRecords, AFloodOfIdsStopsNearTheCapAndItsRoomComesBack) {
  constexpr size_t kCap = 1 << 20;
  for (const bool holds : {false, true}) {
    Rig rig(Bucket(kMaxInteger, kSecond));
    rig.registry().memory().set_cap(kCap);
    const auto add = [&](int id) {
      return holds ? rig.Hold("k", std::to_string(id), 1) : rig.CheckOnce("k", std::to_string(id));
    };
    int added = 0;
    while (added < 50'000 && add(added) == Failure::kNone) ++added;
    EXPECT_GT(added, 5000);
    EXPECT_EQ(add(added), Failure::kMemoryForId);
    EXPECT_LE(rig.registry().memory().bytes(), kCap / 4 * 5);
    rig.At(kMinute).Sweep();
    EXPECT_EQ(add(added), Failure::kNone);
  }
}

TEST(SideRecords, AKeyHasAtMostAHundredThousandHolds) {
  Rig rig(Concurrent(kMaxInteger, kHour));
  for (int i = 0; i < 100'000; ++i) ASSERT_EQ(rig.Hold("k", std::to_string(i), 1, kSecond + i), Failure::kNone);
  EXPECT_EQ(rig.Hold("k", "new", 0), Failure::kTooManyHolds);
  EXPECT_EQ(rig.Hold("j", "new", 1), Failure::kNone);
  EXPECT_EQ(rig.Hold("k", "7", 2), Failure::kNone);
  EXPECT_EQ(rig.Settle("k", "8", 0), Failure::kNone);
  EXPECT_EQ(rig.Hold("k", "after a settle", 1), Failure::kNone);
  EXPECT_EQ(rig.At(kSecond - 1).Hold("k", "after a lapse", 1), Failure::kTooManyHolds);
  EXPECT_EQ(rig.At(kSecond).Hold("k", "after a lapse", 1), Failure::kNone);
  EXPECT_EQ(rig.Peek("k").current, 100'001);
}

TEST(SideRecords, SweepsGiveAllTheirMemoryBack) {
  for (const Policy& policy : {Sliding(5, kSecond), Bucket(5, kSecond), Fixed(5, kSecond), Concurrent(5, kMinute)}) {
    SCOPED_TRACE(testing::PrintToString(policy));
    Rig rig(policy);
    const size_t empty_bytes = rig.registry().memory().bytes();
    AddSideRecords(rig, 2000);
    rig.At(kMinute).Sweep();
    EXPECT_EQ(rig.limiter().entry_count(), 0);
    EXPECT_EQ(rig.limiter().sides(), nullptr);
    EXPECT_EQ(rig.registry().memory().bytes(), empty_bytes);
  }
}

TEST(SideRecords, ASweepKeepsWhatHasNotLapsed) {
  Rig rig(Sliding(5, kSecond));
  AddSideRecords(rig, 6000);
  rig.At(4 * kSecond).Sweep();
  EXPECT_EQ(rig.limiter().hold_count(), 2000);
  EXPECT_EQ(rig.key_count(), 2000);
  EXPECT_EQ(rig.limiter().receipt_count(), 6000);
}

TEST(SideRecords, ADropGivesAllTheirMemoryBackInSlices) {
  Rig rig(Sliding(5, kHour));
  AddSideRecords(rig, 12'000);
  rig.registry().Drop(rig.limiter(), rig.operation());
  EXPECT_GT(rig.Sweep(), 2);
  EXPECT_EQ(rig.registry().memory().bytes(), 0);
}

}  // namespace
}  // namespace hotkv
