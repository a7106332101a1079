#include <gtest/gtest.h>

#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

TEST(Bucket, TokenAndLeakyBucketsGiveTheSameReplies) {
  for (const Algorithm algorithm : {Algorithm::kTokenBucket, Algorithm::kLeakyBucket}) {
    Policy policy = Bucket(4, 1000, "0.5");
    policy.algorithm = algorithm;
    Rig(policy).Play({
        {0, 3, {true, 1, 0, 4, 0}},
        {500, 2, {false, 1, 1500, 4, 3}},
        {500, 1, {true, 0, 0, 4, 3}},
        {500, 5, {false, 0, 1000, 4, 4}},
        {1999, 1, {false, 0, 1, 4, 4}},
        {2000, 0, {true, 1, 0, 4, 3}},
        {7999, 4, {false, 3, 1, 4, 1}},
        {kDay, 4, {true, 0, 0, 4, 0}},
        {kDay, 1, {false, 0, 2000, 4, 4}},
    });
  }
}

TEST(Bucket, RunsOnMicroseconds) {
  Rig rig(Bucket(3, 1));
  rig.Check("k", 3);
  EXPECT_EQ(rig.AtMicros(333).Peek("k"), (LongDecision{{false, 0, 1, 3, 3}, 1, 1}));
  EXPECT_EQ(rig.AtMicros(334).Peek("k").remaining, 1);
  EXPECT_EQ(rig.AtMicros(999).Peek("k").remaining, 2);
  EXPECT_EQ(rig.AtMicros(1000).Peek("k").remaining, 3);
}

TEST(Bucket, RoundingDoesNotAccumulateOverChecksOrRepeatedDefines) {
  Rig rig(Bucket(7, 3000));
  rig.Check("k", 7);
  int64_t allowed = 0;
  for (int64_t now_ms = 1; now_ms <= 30'000; ++now_ms) {
    rig.At(now_ms).Define(Bucket(7, 3000));
    allowed += rig.Check("k").allowed ? 1 : 0;
    ASSERT_EQ(allowed, now_ms * 7 / 3000) << now_ms;
  }
}

TEST(Bucket, IgnoresTheWallClock) {
  Rig rig(Bucket(1, kMinute));
  rig.Check("k");
  EXPECT_EQ(rig.StepWall(kDay).Peek("k").reset_ms, kMinute);
  EXPECT_EQ(rig.StepWall(-3 * kDay).Peek("k").reset_ms, kMinute);
}

TEST(Bucket, ADebtOutlastsTheWindow) {
  Rig rig(Bucket(10, 1000));
  EXPECT_EQ(rig.Adjust("k", 50), (LongDecision{{false, 0, 4100, 10, 50}, 4100, 5000}));
  rig.Play({{3999, 0, {false, 0, 1, 10, 11}}, {4000, 0, {true, 0, 0, 10, 10}}});
  EXPECT_EQ(rig.Adjust("k", -4, kDay).current, 6);
  EXPECT_EQ(rig.Adjust("k", -100), (LongDecision{{true, 10, 0, 10, 0}, 0, 0}));
  EXPECT_EQ(rig.totals(), (Totals{.charged = 50, .refunded = 10}));
}

TEST(Bucket, AnOverrideScalesTheRateAndFollowsANewPolicy) {
  Rig rig(Bucket(10, 1000, "2"));
  rig.Check("k", 10);
  rig.At(1000).Override("k", 40);
  EXPECT_EQ(rig.Peek("k"), (LongDecision{{true, 32, 0, 40, 8}, 125, 1000}));
  rig.At(1500).Define(Bucket(20, 1000, "1"));
  EXPECT_EQ(rig.Peek("k"), (LongDecision{{true, 36, 0, 40, 4}, 500, 2000}));
  rig.At(2000).Override("k", 0);
  EXPECT_EQ(rig.Peek("k"), (LongDecision{{false, 0, kNeverFits, 0, 3}, 3000, 3000}));
  rig.At(3000).Override("k", std::nullopt);
  EXPECT_EQ(rig.Peek("k"), (LongDecision{{true, 18, 0, 20, 2}, 1000, 2000}));
}

TEST(Bucket, TheSlowestRateTakesABillionSecondsAUnit) {
  constexpr int64_t kUnitMs = 1'000'000'000'000;
  Rig(Bucket(2, 1000, "1e-9"))
      .Play({
          {0, 2, {true, 0, 0, 2, 0}},
          {0, 2, {false, 0, 2 * kUnitMs, 2, 2}},
          {kUnitMs - 1, 1, {false, 0, 1, 2, 2}},
          {kUnitMs, 1, {true, 0, 0, 2, 1}},
      });
}

TEST(Bucket, AWaitStopsAtTheLargestInteger) {
  Rig rig(Bucket(kMaxInteger, 1000, "1e-9"));
  rig.Check("k", kMaxInteger);
  EXPECT_EQ(rig.Check("k", 9'223'372).retry_after_ms, 9'223'372'000'000'000'000);
  EXPECT_EQ(rig.Check("k", 9'223'373).retry_after_ms, kMaxInteger);
  EXPECT_EQ(rig.Peek("k").reset_ms, kMaxInteger);
  rig.At(kDay).Sweep();
  EXPECT_EQ(rig.key_count(), 1);
}

TEST(Bucket, NoRateIsFasterThanAMillionUnitsAMicrosecond) {
  for (const Policy& policy : {Bucket(kMaxInteger, 1, "1e30"), Bucket(kMaxInteger, 1), Bucket(1, 1, "1e12")}) {
    Rig rig(policy);
    if (policy.limit == 1) rig.Override("k", kMaxInteger);
    rig.Check("k", kMaxInteger);
    EXPECT_EQ(rig.Peek("k").reset_ms, 9'223'372'037) << policy;
    EXPECT_EQ(rig.AtMicros(1).Peek("k").remaining, 1'000'000) << policy;
    EXPECT_EQ(rig.At(10 * kMaxWindowMs).Check("k", 5), (Decision{true, kMaxInteger - 5, 0, kMaxInteger, 0}));
    EXPECT_EQ(rig.Peek("k").current, 5) << policy;
  }
}

// The exact wait is cost * window / limit, which needs about 200 bits on the way.
TEST(Bucket, WaitsAreExactWhereProductsPass128Bits) {
  for (const int64_t limit : {kMaxInteger, kMaxInteger / 3, int64_t{1'000'000'000'000'000'003}}) {
    for (const int64_t window_ms : {kMaxWindowMs, kMaxWindowMs - 1, int64_t{99'999'999'977}}) {
      Rig rig(Bucket(limit, window_ms));
      rig.AtMicros(1).Check("k", limit);
      for (const int64_t cost : {limit, limit - 1, limit / 2, limit / 7, limit / 1'000'003, int64_t{1}}) {
        const auto expected = static_cast<int64_t>(((__int128_t{cost} * window_ms) + limit - 1) / limit);
        EXPECT_EQ(rig.Check("k", cost).retry_after_ms, expected) << cost << " of " << limit << '/' << window_ms;
      }
      EXPECT_EQ(rig.AtMicros(window_ms * 1000).Check("k", limit).retry_after_ms, 1);
      EXPECT_TRUE(rig.AtMicros((window_ms * 1000) + 1).Check("k", limit).allowed);
    }
  }
}

TEST(Bucket, AnOverrideMayDrainSlowerThanAnyWrittenRate) {
  Rig rig(Bucket(1000, 1000, "1e-9"));
  rig.Override("k", 1);
  rig.Check("k");
  EXPECT_EQ(rig.At(7).Peek("k").reset_ms, 1'000'000'000'000'000 - 7);
  rig.Define(Bucket(kMaxInteger, 1000, "1e-9"));
  EXPECT_EQ(rig.Adjust("k", kMaxInteger),
            (LongDecision{{false, 0, kMaxInteger, 1, kMaxInteger}, kMaxInteger, kMaxInteger}));
}

}  // namespace
}  // namespace hotkv
