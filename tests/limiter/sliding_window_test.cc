#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>
#include <ranges>

#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

TEST(SlidingWindow, ChargesComeBackOneWindowLater) {
  Rig rig(Sliding(5, 1000));
  rig.Play({
      {0, 2, {true, 3, 0, 5, 0}},
      {300, 1, {true, 2, 0, 5, 2}},
      {700, 2, {true, 0, 0, 5, 3}},
      {800, 1, {false, 0, 200, 5, 5}},
      {800, 3, {false, 0, 500, 5, 5}},
      {800, 4, {false, 0, 900, 5, 5}},
      {800, 6, {false, 0, 1000, 5, 5}},
      {999, 0, {true, 0, 0, 5, 5}},
      {999, 1, {false, 0, 1, 5, 5}},
      {1000, 2, {true, 0, 0, 5, 3}},
      {1999, 4, {false, 3, 1, 5, 2}},
      {2000, 5, {true, 0, 0, 5, 0}},
  });
  EXPECT_EQ(rig.totals(), (Totals{.allowed = 12, .denied = 19}));
}

TEST(SlidingWindow, CountsInWholeMilliseconds) {
  Rig rig(Sliding(1, 1));
  EXPECT_TRUE(rig.AtMicros(1).Check("k").allowed);
  EXPECT_EQ(rig.AtMicros(999).Check("k"), (Decision{false, 0, 1, 1, 1}));
  EXPECT_TRUE(rig.AtMicros(1000).Check("k").allowed);
}

TEST(SlidingWindow, IgnoresTheWallClock) {
  Rig rig(Sliding(1, kMinute));
  rig.Check("k");
  EXPECT_EQ(rig.StepWall(kDay).Peek("k").reset_ms, kMinute);
  EXPECT_EQ(rig.StepWall(-3 * kDay).Peek("k").reset_ms, kMinute);
}

TEST(SlidingWindow, HoldsTheLargestNumbers) {
  Rig rig(Sliding(kMaxInteger, kMaxWindowMs));
  rig.Play({
      {0, kMaxInteger - 1, {true, 1, 0, kMaxInteger, 0}},
      {kMaxWindowMs - 1, 1, {true, 0, 0, kMaxInteger, kMaxInteger - 1}},
      {kMaxWindowMs - 1, kMaxInteger, {false, 0, kMaxWindowMs, kMaxInteger, kMaxInteger}},
      {kMaxWindowMs - 1, kMaxInteger - 1, {false, 0, 1, kMaxInteger, kMaxInteger}},
      {kMaxWindowMs, kMaxInteger - 1, {true, 0, 0, kMaxInteger, 1}},
  });
  EXPECT_EQ(rig.totals(), (Totals{.allowed = kMaxInteger, .denied = kMaxInteger}));
}

TEST(SlidingWindow, ALongerWindowKeepsWhatIsInUseAndRevivesNothing) {
  Rig rig(Sliding(10, 1000));
  rig.Check("k", 3);
  rig.At(600).Check("k", 4);
  rig.At(1000).Define(Sliding(10, 5000));
  EXPECT_EQ(rig.Peek("k"), (LongDecision{{true, 6, 0, 10, 4}, 4600, 4600}));
  rig.At(2000).Define(Sliding(10, 1400));
  rig.Define(Sliding(10, kHour));
  EXPECT_EQ(rig.Peek("k").current, 0);
}

TEST(SlidingWindow, RefundsFromTheNewestChargesThatAreOldEnough) {
  Rig rig(Sliding(100, 1000));
  for (const int64_t at_ms : {0, 100, 200}) rig.At(at_ms).Check("k", 10);
  EXPECT_EQ(rig.At(300).Adjust("k", -5, 301).current, 30);
  EXPECT_EQ(rig.Adjust("k", -15, 200), (LongDecision{{true, 85, 0, 100, 15}, 700, 900}));
  EXPECT_EQ(rig.At(1000).Peek("k").current, 10);
  EXPECT_EQ(rig.Adjust("k", -kMaxInteger - 1).current, 0);
  EXPECT_EQ(rig.totals(), (Totals{.allowed = 30, .refunded = 25}));
  EXPECT_EQ(rig.key_count(), 0);
}

TEST(SlidingWindow, ADebtStopsAtTheLargestIntegerAndEndsWithTheWindow) {
  Rig rig(Sliding(5, 1000));
  rig.Check("k", 2);
  EXPECT_EQ(rig.At(400).Adjust("k", kMaxInteger), (LongDecision{{false, 0, 1000, 5, kMaxInteger}, 1000, 1000}));
  EXPECT_EQ(rig.Adjust("k", 1).current, kMaxInteger);
  EXPECT_EQ(rig.totals().charged, kMaxInteger - 2);
  rig.Play({{1399, 0, {false, 0, 1, 5, kMaxInteger - 2}}, {1400, 5, {true, 0, 0, 5, 0}}});
}

TEST(SlidingWindow, AThousandChargesStayExact) {
  Rig rig(Sliding(1000, kDay));
  for (int i = 0; i < 1000; ++i) rig.At(i).Check("k");
  for (int i = 0; i < 1000; ++i) ASSERT_EQ(rig.At(kDay + i).Peek("k").current, 999 - i);
}

// The exact sum of the charges of the last `span_ms`.
class RecentSum {
 public:
  explicit RecentSum(int64_t span_ms) : span_ms_(span_ms) {}

  void Add(Charge charge) { sum_ += charges_.emplace_back(charge).units; }
  int64_t At(int64_t now_ms) {
    for (; !charges_.empty() && charges_.front().time_ms <= now_ms - span_ms_; charges_.pop_front()) {
      sum_ -= charges_.front().units;
    }
    return sum_;
  }

 private:
  int64_t span_ms_;
  int64_t sum_ = 0;
  std::deque<Charge> charges_;
};

class BusyWindow : public testing::TestWithParam<int64_t> {};

TEST_P(BusyWindow, MergedUnitsAreNeverEarlyAndAtMostAThousandthLate) {
  const int64_t window_ms = GetParam();
  Rig rig(Sliding(kMaxInteger, window_ms));
  RecentSum on_time(window_ms);
  RecentSum latest(window_ms + (window_ms / 1000));
  std::mt19937_64 random(1);
  const auto longest_gap_ms = static_cast<uint64_t>(std::max<int64_t>(2, window_ms / 4000));
  bool merged = false;
  for (int64_t now_ms = 0; now_ms < 3 * window_ms; now_ms += static_cast<int64_t>(random() % (longest_gap_ms + 1))) {
    const Charge charge = {.time_ms = now_ms, .units = 1 + static_cast<int64_t>(random() % 100)};
    rig.changes().ClearSegment();
    const int64_t used = rig.At(now_ms).Check("k", charge.units).current;
    ASSERT_GE(used, on_time.At(now_ms)) << now_ms;
    ASSERT_LE(used, latest.At(now_ms)) << now_ms;
    ASSERT_LE(rig.changes().segment().size(), 16) << "a check journals one charge, not the key's whole state";
    ASSERT_LE(rig.limiter().memory_bytes(), 20'000) << now_ms;
    merged |= used > on_time.At(now_ms);
    on_time.Add(charge);
    latest.Add(charge);
  }
  EXPECT_TRUE(merged);
}

INSTANTIATE_TEST_SUITE_P(SlidingWindow, BusyWindow, testing::Values(2999, 10'000, 60'001, kDay, kMaxWindowMs));

// Each longer window makes room for another thousand cells, on top of the charges that are still live.
TEST(SlidingWindow, StateStaysBoundedWhileTheWindowKeepsGrowing) {
  Rig rig(Sliding(kMaxInteger, 1000));
  int64_t now_ms = 0;
  int64_t charged = 0;
  for (int64_t window_ms = 10'000; window_ms <= kMaxWindowMs; window_ms *= 10) {
    rig.Define(Sliding(kMaxInteger, window_ms));
    for (int i = 0; i < 850; ++i, charged += int64_t{1} << 49) {
      now_ms += window_ms / 1000;
      ASSERT_EQ(rig.At(now_ms).Check("k", int64_t{1} << 49).current, charged);
    }
  }
  EXPECT_LE(rig.limiter().memory_bytes(), 70'000);
}

TEST(SlidingWindow, ARefundIsJournalledInAFewBytesHoweverManyChargesThereAre) {
  Rig rig(Sliding(1'000'000, kHour));
  for (int64_t now_ms = 0; now_ms < 1000; ++now_ms) rig.At(now_ms).Check("k", 200);
  for (const int64_t age_ms : {0, 500, 999}) {
    rig.changes().Clear();
    rig.Adjust("k", -150, age_ms);
    EXPECT_LT(rig.changes().segment().size(), 16) << age_ms;
  }
  EXPECT_EQ(rig.Peek("k").current, 200'000 - 450);
}

TEST(SlidingWindow, ARefundEditsALogAsItWouldAListOfCharges) {
  std::mt19937_64 random(1);
  const auto draw = [&random] { return static_cast<int64_t>(1 + (random() % (uint64_t{1} << (random() % 24)))); };
  for (int round = 0; round < 20'000; ++round) {
    std::vector<Charge> charges = {{draw(), draw()}};
    while (random() % 6 != 0) charges.push_back({charges.back().time_ms + draw(), draw()});
    KeyState state = KeyState::FromCharges(charges);
    const int64_t latest_ms = charges.at(random() % charges.size()).time_ms - static_cast<int64_t>(random() % 2);
    const int64_t units = draw();
    int64_t left = units;
    for (Charge& charge : charges | std::views::reverse) {
      const int64_t taken = charge.time_ms <= latest_ms ? std::min(left, charge.units) : 0;
      charge.units -= taken;
      left -= taken;
    }
    std::erase_if(charges, [](Charge charge) { return charge.units == 0; });
    ASSERT_EQ(state.TakeBack(units, latest_ms), units - left);
    ASSERT_EQ(state.Charges(), charges);
    ASSERT_EQ(state.newest_ms(), charges.empty() ? 0 : charges.back().time_ms);
    ASSERT_EQ(state.charge_count(), charges.size());
  }
}

}  // namespace
}  // namespace hotkv
