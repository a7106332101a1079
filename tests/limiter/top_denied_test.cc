#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "tests/limiter/rig.h"

namespace hotkv {
namespace {

using Ranking = std::vector<DeniedKey>;

Ranking TopOf(Rig& rig, size_t count = 1000) { return rig.limiter().Top(count, rig.operation().now); }

TEST(TopDenied, RanksKeysByDeniedUnits) {
  Rig rig(Sliding(1, kDay));
  rig.Check("allowed");
  EXPECT_EQ(TopOf(rig), Ranking());
  for (const char* key : {"c", "b", "a", "c"}) rig.Check(key, 5);
  rig.Check("huge", kMaxInteger);
  rig.At(kMinute).Check("huge", kMaxInteger);
  EXPECT_EQ(TopOf(rig), (Ranking{{"huge", kMaxInteger}, {"c", 10}, {"a", 5}, {"b", 5}}));
  EXPECT_EQ(TopOf(rig, 1), (Ranking{{"huge", kMaxInteger}}));
}

TEST(TopDenied, ForgetsAfterFiveMinutes) {
  Rig rig(Sliding(1, kDay));
  rig.Check("k", 100);
  rig.At(3 * kMinute).Check("k", 2);
  EXPECT_EQ(TopOf(rig.At((5 * kMinute) - 1)), (Ranking{{"k", 102}}));
  EXPECT_EQ(TopOf(rig.At(5 * kMinute)), (Ranking{{"k", 2}}));
  EXPECT_EQ(TopOf(rig.At(kDay)), Ranking());
}

TEST(TopDenied, KnowsTheUnitsOfOneKey) {
  Rig rig(Sliding(1, kDay));
  const auto of = [&rig](const char* key) {
    return rig.limiter().DeniedLately(rig.limiter().Hash(key), rig.operation().now);
  };
  EXPECT_EQ(of("k"), 0);
  rig.Check("k", 7);
  EXPECT_EQ(of("k"), 7);
  rig.Check("k", 3);
  EXPECT_EQ(of("k"), 10);
  EXPECT_EQ(of("other"), 0);
  rig.At(5 * kMinute);
  EXPECT_EQ(of("k"), 0);
}

TEST(TopDenied, GivesItsMemoryBackEvenIfItIsPolled) {
  Rig rig(Sliding(1, kDay));
  const size_t empty_bytes = rig.limiter().memory_bytes();
  rig.Check(std::string(kMaxKeyBytes, 'k'), 2);
  EXPECT_GT(rig.limiter().memory_bytes(), empty_bytes + kMaxKeyBytes);
  for (int64_t minute = 1; minute <= 5; ++minute) {
    EXPECT_EQ(TopOf(rig.At(minute * kMinute)).size(), minute < 5 ? 1 : 0);
    rig.Sweep();
  }
  EXPECT_EQ(rig.limiter().memory_bytes(), empty_bytes);
}

TEST(TopDenied, AFloodOfStrangersHidesNoHeavyKeyAndTakesNoMoreRoom) {
  Rig rig(Sliding(1, kDay));
  for (int i = 0; i < 50'000; ++i) {
    rig.Check("stranger" + std::to_string(i), 2);
    if (i % 10 == 0) rig.Check("heavy" + std::to_string(i / 10 % 5), 2);
  }
  const Ranking top = TopOf(rig);
  ASSERT_GE(top.size(), 5);
  EXPECT_LE(top.size(), 128);
  for (size_t i = 0; i < 5; ++i) {
    EXPECT_TRUE(top[i].key.starts_with("heavy")) << top[i].key;
    EXPECT_GE(top[i].units, 1800);
    EXPECT_LE(top[i].units, 2000);
  }
  EXPECT_LT(rig.limiter().memory_bytes(), 20'000);
}

}  // namespace
}  // namespace hotkv
