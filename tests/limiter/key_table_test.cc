#include "limiter/keys/key_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <vector>

namespace hotkv {
namespace {

// A table beside a map, which every change is made to as well.
class KeyTableTest : public testing::Test {
 protected:
  // Lengths on both sides of what fits in an entry, with or without extra bytes, and a zero byte.
  static std::string KeyNumber(uint64_t number) {
    return number == 0 ? "" : std::to_string(number) + std::string(number % (number % 5 == 0 ? 301 : 47), '\0');
  }

  // 0 erases.
  void Put(const std::string& key, uint64_t value) {
    table_.Put(table_.Hash(key), KeyState(0, value));
    if (value == 0) {
      map_.erase(key);
    } else {
      map_[key] = value;
    }
  }

  void ExpectSameKeys(uint64_t key_range) {
    ASSERT_EQ(table_.size(), map_.size());
    for (uint64_t number = 0; number < key_range; ++number) {
      const std::string key = KeyNumber(number);
      const Entry* guess = nullptr;
      for (int stage = 0; stage < KeyTable::kPrefetchStages; ++stage)
        table_.Prefetch(table_.Hash(key).hash, stage, guess);
      const Entry* entry = table_.Find(table_.Hash(key));
      const auto expected = map_.find(key);
      ASSERT_EQ(entry != nullptr ? entry->value.low() : 0, expected != map_.end() ? expected->second : 0) << number;
    }
  }

  // Counts each key's visits, and calls `between` after each shard.
  std::map<std::string, int> WalkAll(const auto& between) {
    std::map<std::string, int> visits;
    for (uint64_t first = 0;;) {
      const uint64_t last = table_.ShardEnd(first);
      table_.VisitShard(first, [&visits](const Entry& entry) { ++visits[std::string(entry.key.view())]; });
      if (last == kLastHash) return visits;
      first = last + 1;
      between();
    }
  }

  MemoryBudget budget_;
  MemoryMeter memory_{budget_};
  KeyTable table_{7, memory_};
  std::map<std::string, uint64_t> map_;
};

TEST_F(KeyTableTest, AgreesWithAMapWhileItGrowsAndShrinks) {
  std::mt19937_64 random(1);
  for (const uint64_t key_range : {3U, 40U, 16'000U}) {
    for (const uint64_t erase_percent : {10U, 95U, 40U}) {
      for (uint64_t i = 0; i < (2 * key_range) + 100; ++i) {
        Put(KeyNumber(random() % key_range), random() % 100 < erase_percent ? 0 : i + 1);
      }
      ExpectSameKeys(key_range);
    }
    while (!map_.empty()) Put(std::string(map_.begin()->first), 0);
    EXPECT_EQ(memory_.bytes(), 0);
  }
}

TEST_F(KeyTableTest, ABookmarkFollowsItsKeyThroughEveryKindOfMove) {
  const Key key = table_.Hash("marked");
  KeyTable::Bookmark mark;
  const auto is_right = [&] { return table_.Find(key, mark) == table_.Find(key); };
  for (uint64_t number = 0; number < 4 * kMaxShardEntries; ++number) {
    const bool grows = number < 2 * kMaxShardEntries;
    Put(KeyNumber(number % (2 * kMaxShardEntries)), grows ? 1 : 0);
    ASSERT_TRUE(is_right()) << number;
    if (number % 100 == 0) table_.Shrink(key.hash);
    ASSERT_TRUE(is_right()) << number;
    if (number % 500 == 0) Put("marked", number % 1500);
    ASSERT_TRUE(is_right()) << number;
  }
}

TEST_F(KeyTableTest, SplitsUnevenlyWhenHashesShareAPrefix) {
  for (uint64_t number = 0; number < 60'000; ++number) {
    if (table_.Hash(KeyNumber(number)).hash >> 60 == 5 || number % 100 == 0) Put(KeyNumber(number), 1);
  }
  EXPECT_EQ(table_.ShardEnd(uint64_t{5} << 60), (uint64_t{11} << 59) - 1);
  EXPECT_EQ(table_.ShardEnd(uint64_t{1} << 63), kLastHash);
  ExpectSameKeys(60'000);
  EXPECT_EQ(WalkAll([] {}).size(), map_.size());
}

TEST_F(KeyTableTest, AWalkMeetsEachLastingKeyOnceThoughShardsSplit) {
  uint64_t next = 0;
  for (; next < 7000; ++next) Put(KeyNumber(next), 1);
  std::map<std::string, int> visits = WalkAll([&] {
    for (int i = 0; i < 4000; ++i) Put(KeyNumber(next++), 1);
  });
  for (uint64_t number = 0; number < 7000; ++number) ASSERT_EQ(visits[KeyNumber(number)], 1) << number;
  for (const auto& [key, count] : visits) ASSERT_EQ(count, 1);
}

TEST_F(KeyTableTest, AWalkRepeatsNoKeyWhenTheTableEmptiesAndStartsAgain) {
  for (uint64_t number = 0; number < 7000; ++number) Put(KeyNumber(number), 1);
  std::map<std::string, int> visits = WalkAll([this] {
    for (uint64_t number = 0; number < 7000; ++number) Put(KeyNumber(number), 0);
    for (uint64_t number = 0; number < 100; ++number) Put(KeyNumber(number), 1);
  });
  for (uint64_t number = 0; number < 100; ++number) EXPECT_EQ(visits[KeyNumber(number)], 1) << number;
}

struct OddReaper {
  static bool IsDead(const Entry& entry) { return entry.value.low() % 2 == 1; }
  static int64_t FirstDeathUs() { return 100; }
};

TEST_F(KeyTableTest, ASweepErasesTheDeadAndSkipsShardsWhereNoneCanBe) {
  const auto sweep = [this](int64_t now_us) {
    size_t looked_at = 0;
    uint64_t first = 0;
    do {
      looked_at += table_.Sweep(first, now_us, OddReaper());
      first = table_.ShardEnd(first) + 1;
    } while (first != 0);
    return looked_at;
  };
  for (uint64_t number = 0; number < 7000; ++number) Put(KeyNumber(number), number + 1);
  EXPECT_EQ(sweep(1), 7000);
  std::erase_if(map_, [](const auto& entry) { return entry.second % 2 == 1; });
  ExpectSameKeys(7000);
  EXPECT_EQ(sweep(99), 0);
  EXPECT_EQ(sweep(100), 3500);
}

TEST_F(KeyTableTest, AShortKeyTakesUnderFiftyBytes) {
  for (int count = 1; count <= 50'000; ++count) {
    table_.Insert(table_.Hash("user:" + std::to_string(count)));
    if (count >= 1000) {
      ASSERT_LT(memory_.bytes(), 50 * table_.size()) << count;
    }
  }
}

TEST_F(KeyTableTest, AKeyOfFortyBytesTakesUnderNinety) {
  for (int count = 1; count <= 50'000; ++count) {
    table_.Insert(table_.Hash(std::string(34, 'k') + std::to_string(100'000 + count)));
    if (count >= 1000) {
      ASSERT_LT(memory_.bytes(), 90 * table_.size()) << count;
    }
  }
}

TEST_F(KeyTableTest, AFewLongKeysDoNotWidenTheEntriesOfTheShortOnes) {
  for (int count = 1; count <= 50'000; ++count) {
    table_.Insert(table_.Hash(std::string(count % 10 == 0 ? 34 : 4, 'k') + std::to_string(100'000 + count)));
  }
  EXPECT_LT(memory_.bytes(), 52 * table_.size());
}

TEST_F(KeyTableTest, AKeyOfEachLengthComesBackWithEachWarmth) {
  for (size_t length = 0; length < 140; ++length) {
    std::vector<std::string> keys;
    for (char letter = 'a'; letter <= (length > 0 ? 'z' : 'a'); ++letter) Put(keys.emplace_back(length, letter), 1);
    StoredKey& stored = table_.Find(table_.Hash(keys.front()))->key;
    stored.ExpectFirstUse();
    std::string warm;
    for (const char step : std::string("WWWWWCCCCW")) {
      step == 'W' ? stored.Warm() : stored.Cool();
      warm += stored.is_warm() ? '1' : '0';
      ASSERT_EQ(stored.view(), keys.front());
    }
    EXPECT_EQ(warm, "0111111001");
    for (const std::string& key : keys) ASSERT_NE(table_.Find(table_.Hash(key)), nullptr) << key;
    for (const std::string& key : keys) Put(key, 0);
    ASSERT_EQ(memory_.bytes(), 0);
  }
}

TEST_F(KeyTableTest, ExpectedKeysGetTheirShardAtOnce) {
  std::vector<std::string> names;
  for (int number = 0; names.size() < 2000; ++number) {
    std::string name = std::string(30, 'k') + std::to_string(number);
    if (table_.Hash(name).hash >> 61 == 5) names.push_back(std::move(name));
  }
  std::vector<Key> keys;
  keys.reserve(names.size());
  for (const std::string& name : names) keys.push_back(table_.Hash(name));
  table_.Expect(keys);
  const size_t bytes = memory_.bytes();
  for (const Key& key : keys) table_.Insert(key);
  EXPECT_EQ(memory_.bytes(), bytes);
  EXPECT_EQ(table_.ShardEnd(keys.front().hash), (uint64_t{6} << 61) - 1);
  for (const std::string& name : names) Put(name, 0);
  EXPECT_EQ(memory_.bytes(), 0);
}

TEST_F(KeyTableTest, KeysKeepTheirValuesAndWarmthWhenMostOthersChangeTheirLength) {
  const std::string lasting(40, 'w');
  Put(lasting, 7);
  table_.Find(table_.Hash(lasting))->key.Warm();
  for (const size_t length : {40U, 4U, 100U, 200U, 30U}) {
    std::vector<std::string> keys;
    keys.reserve(500);
    for (int number = 0; number < 500; ++number) keys.push_back(std::string(length, 'k') + std::to_string(number));
    for (const std::string& key : keys) Put(key, 1);
    for (const std::string& key : keys) ASSERT_NE(table_.Find(table_.Hash(key)), nullptr) << key;
    for (const std::string& key : keys) Put(key, 0);
    const Entry* entry = table_.Find(table_.Hash(lasting));
    ASSERT_NE(entry, nullptr) << length;
    EXPECT_EQ(entry->value.low(), 7);
    EXPECT_TRUE(entry->key.is_warm());
  }
  Put(lasting, 0);
  EXPECT_EQ(memory_.bytes(), 0);
}

}  // namespace
}  // namespace hotkv
