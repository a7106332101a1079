#include "limiter/partition.h"

#include <gtest/gtest.h>

#include "daemon/cluster/routing.h"

namespace hotkv {
namespace {

// The values are those of CLUSTER KEYSLOT.
TEST(Slots, AreThoseOfRedis) {
  EXPECT_EQ(SlotOf("123456789"), 12739);
  EXPECT_EQ(SlotOf("a{foo}b{bar}"), 12182);
  EXPECT_EQ(SlotOf("foo{}{bar}"), 8363);
}

// Stored data has these names, so they may never change.
TEST(Partitions, HaveTheNamesThatTheManualGives) {
  EXPECT_EQ(Partitions("{hotkv}", 1).NameIn(0, "api"), "{hotkv}api");
  EXPECT_EQ(Partitions("{hotkv}", 8).NameIn(2, "api"), "{hotkv#2/8#1}api");
  EXPECT_EQ(Partitions("{hotkv}", 8).OfKey("foo"), 12182 % 8);
}

TEST(Partitions, SpreadEvenlyAndKnowTheirOwnNames) {
  for (const char* prefix : {"{hotkv}", "", "a:", "a{b}c"}) {
    for (const size_t count : {size_t{2}, size_t{7}, kMaxPartitions}) {
      const Partitions partitions(prefix, count);
      const Partitions others("{other}", count);
      int64_t shares = 0;
      for (size_t index = 0; index < count; ++index) {
        const std::string name = partitions.NameIn(index, "{x#1/3#0}api");
        EXPECT_EQ(SlotOf(name) * count / kSlots, index) << name;
        const Partitions::Place place = partitions.Locate(name).value();
        EXPECT_EQ(std::tuple(place.name, place.partition, place.count), std::tuple("{x#1/3#0}api", index, count));
        EXPECT_FALSE(others.Locate(name)) << name;
        shares += PartitionMark::Of(name).ShareOf(1000);
      }
      EXPECT_EQ(shares, 1000);
    }
  }
}

TEST(PartitionCursor, GoesThroughEveryPartitionOnce) {
  using cluster::PartitionCursor;
  constexpr uint64_t kHalfway = uint64_t{1} << 63;
  uint64_t cursor = 0;
  for (size_t partition = 0; partition < 3; ++partition) {
    const PartitionCursor middle = PartitionCursor::Of(PartitionCursor::Of(cursor, 3).Next(kHalfway, 3), 3);
    EXPECT_EQ(std::pair(middle.partition, middle.hash), std::pair(partition, kHalfway));
    cursor = middle.Next(0, 3);
  }
  EXPECT_EQ(cursor, 0);
}

}  // namespace
}  // namespace hotkv
