// What Recover makes of rows that are whole, missing or wrong.
#include "storage/recovery.h"

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>

#include "limiter/requests/account.h"
#include "tests/model/memory_store.h"
#include "tests/storage/sample.h"

namespace hotkv {
namespace {

constexpr std::array kFamilies = {Family::kDefault, Family::kLimiters, Family::kCounters, Family::kKeys,
                                  Family::kJournal};

std::string RowName(Family family, const std::string& key) {
  return std::string(NameOf(family)) + ' ' + absl::BytesToHexString(key);
}

class Recovery : public testing::Test {
 protected:
  // Calls `damage` on each row in turn, and puts the row back afterwards.
  template <typename Damage>
  void ForEachRow(Damage damage) {
    for (const Family family : kFamilies) {
      const MemoryStore::Rows whole = store_.rows(family);
      ASSERT_FALSE(whole.empty());
      for (const auto& [key, value] : whole) {
        SCOPED_TRACE(RowName(family, key));
        damage(store_.rows(family), key, value);
        store_.rows(family) = whole;
      }
    }
  }
  absl::StatusCode Outcome() { return Recover(store_).status().code(); }

  MemoryStore store_;
  Sample sample_{store_, 3};
};

TEST_F(Recovery, AnyMissingRowIsDamage) {
  EXPECT_EQ(sample_.Difference(store_), "");
  ForEachRow([this](MemoryStore::Rows& rows, const std::string& key, const std::string& /*value*/) {
    rows.erase(key);
    // Nothing counts the overrides. RocksDB's checksums keep a single row from going missing.
    const bool is_override = key.ends_with("o1");
    EXPECT_EQ(Outcome(), is_override ? absl::StatusCode::kOk : absl::StatusCode::kDataLoss);
  });
}

// The row without what format 3 has added to its end.
std::string InFormat2(const std::string& key, const std::string& value) {
  if (std::optional<Manifest> manifest = DecodeManifest(key, value)) {
    manifest->clock.jumps = {};
    Batch batch;
    PutManifest(batch, *manifest);
    return batch.writes().front().value;
  }
  std::optional<Definition> definition = DecodeDefinition(value);
  if (definition) definition->periods = {};
  return definition ? Encode(*definition) : value;
}

TEST_F(Recovery, ARowThatIsCutShortOrTooLongIsDamage) {
  ForEachRow([this](MemoryStore::Rows& rows, const std::string& key, const std::string& value) {
    for (size_t size = 0; size < value.size(); ++size) {
      rows[key] = value.substr(0, size);
      const bool is_whole = rows[key] == InFormat2(key, value);
      EXPECT_EQ(Outcome(), is_whole ? absl::StatusCode::kOk : absl::StatusCode::kDataLoss) << size;
    }
    rows[key] = value + '\0';
    EXPECT_EQ(Outcome(), absl::StatusCode::kDataLoss);
  });
}

TEST_F(Recovery, APageStampedAfterTheJournalsEndIsDamage) {
  Manifest manifest = ReadManifest(store_).value();
  const auto outcome_with_stamp = [&](uint64_t position) {
    std::string& page = store_.rows(Family::kKeys).begin()->second;
    ByteReader in(page);
    in.Varint();
    ByteBuffer stamped;
    stamped.AppendVarint(position);
    stamped.Append(in.Bytes(in.remaining()));
    manifest.page_bytes += stamped.size() - page.size();
    page = stamped.view();
    Batch batch;
    PutManifest(batch, manifest);
    EXPECT_TRUE(store_.Write(batch).ok());
    return Outcome();
  };
  EXPECT_EQ(outcome_with_stamp(manifest.journal_end), absl::StatusCode::kOk);
  EXPECT_EQ(outcome_with_stamp(manifest.journal_end + 1), absl::StatusCode::kDataLoss);
}

TEST_F(Recovery, AFlippedBitIsRefusedOrLeavesLimitersThatRun) {
  int refused = 0;
  ForEachRow([&](MemoryStore::Rows& rows, const std::string& key, const std::string& value) {
    for (size_t bit = 0; bit < 8 * value.size(); ++bit) {
      rows[key] = value;
      rows[key][bit / 8] = static_cast<char>(value[bit / 8] ^ (1 << (bit % 8)));
      if (Outcome() != absl::StatusCode::kOk) {
        ++refused;
        continue;
      }
      Node node(store_, kTestStart.wall_us);
      node.StepSweep();
      for (const std::string& name : node.registry().Names()) {
        const Answer answer = node.Run(ModelCommand::Verb::kAdjust, name, "1");
        EXPECT_GE(answer.at(kCurrent), 0) << bit;
        EXPECT_EQ(answer.at(kRemaining), std::max<int64_t>(0, answer.at(kLimit) - answer.at(kCurrent))) << bit;
      }
    }
  });
  EXPECT_GT(refused, 1000);
}

TEST_F(Recovery, AZoneThatThisHostLacksLocksNothingAndADefineMendsIt) {
  Node before(store_, kTestStart.wall_us);
  Definition definition = before.registry().FindById(3)->definition();
  const Policy known = definition.policy;
  definition.policy.time_zone = "Mars/Olympus";
  store_.rows(Family::kLimiters)[RowKey(3)] = Encode(definition);

  Node node(store_, kTestStart.wall_us);
  EXPECT_EQ(node.Run(ModelCommand::Verb::kPeek, definition.name, "1"),
            before.Run(ModelCommand::Verb::kPeek, definition.name, "1"));
  EXPECT_THAT(LostZoneWarning(definition.name, node.registry().FindById(3)->policy()).value_or(""),
              testing::HasSubstr("'Mars/Olympus'"));
  const int64_t used = node.Used(definition.name, "1");
  EXPECT_GT(used, 0);
  node.Define(definition.name, known);
  EXPECT_EQ(node.Used(definition.name, "1"), used);
  EXPECT_EQ(LostZoneWarning(definition.name, node.registry().FindById(3)->policy()), std::nullopt);
}

TEST_F(Recovery, CanBeCancelled) {
  int rows = 0;
  EXPECT_TRUE(absl::IsCancelled(Recover(store_, {.cancelled = [&rows] { return ++rows == 8; }}).status()));
  EXPECT_EQ(rows, 8);
}

TEST(RecoveryByRange, LoadsEachKeyAndOverrideInExactlyOneRange) {
  constexpr int kKeys = 4000;
  MemoryStore store;
  const Sample sample(store, kKeys);
  Node whole(store, kTestStart.wall_us);
  size_t keys = 0;
  size_t overrides = 0;
  constexpr uint64_t kThird = kLastHash / 3;
  for (const auto& [first, last] :
       {std::pair{uint64_t{0}, kThird}, {kThird + 1, 2 * kThird}, {(2 * kThird) + 1, kLastHash}}) {
    const Recovered part = Recover(store, {.first_hash = first, .last_hash = last}).value();
    keys += part.registry->CountKeys();
    for (const auto& [id, limiter] : part.registry->limiters()) {
      overrides += limiter->overrides().size();
      for (int i = 0; i < kKeys; ++i) {
        const std::string bytes = std::to_string(i);
        const Key key = limiter->Hash(bytes);
        if (key.hash < first || key.hash > last) continue;
        ASSERT_EQ(Account(*limiter, key, whole.operation()).LongPeek(),
                  Account(*whole.registry().FindById(id), key, whole.operation()).LongPeek());
      }
    }
  }
  EXPECT_EQ(keys, 3 * kKeys);
  EXPECT_EQ(overrides, 3);
}

// This is the sample of docs/internals/store-format.md. A change to it needs a new format number.
TEST(Layout, RowsAreAsDocumented) {
  MemoryStore store;
  Batch batch;
  PutManifest(batch, {.seed = 7, .clock = {.steady_us = 1'000'000, .wall_us = 1'000'000}});
  ThrowIfFailed(store.Write(batch));
  Node node(store, 1'000'000);
  node.Define("api", Sliding(100, 60'000));
  node.Run({.verb = ModelCommand::Verb::kOverride, .now = node.now(), .targets = {{"api", "k"}}, .own_limit = 9});
  node.Run(ModelCommand::Verb::kCheck, "api", "k", 3);
  node.writer().RequestFold();
  node.Save(store);
  node.set_now(Later(node.now(), 5000));
  node.Run(ModelCommand::Verb::kCheck, "api", "k", 4);
  node.Save(store);

  std::string rows;
  for (const Family family : kFamilies) {
    for (const auto& [key, value] : store.rows(family)) {
      rows += RowName(family, key) + ' ' + absl::BytesToHexString(value) + '\n';
    }
  }
  EXPECT_EQ(rows,
            "default 6d616e6966657374 0702c8ab3dc8ab3d01010701070e\n"
            "limiters 0000000000000001 036170690064e0d40300000000000400000000\n"
            "limiters 00000000000000016f6b 09000000\n"
            "counters 0000000000000000 010707000000000000\n"
            "keys 00000000000000010000000000000001ffffffffffffffff 07016b21e80303\n"
            "journal 0000000000000007 04b51f076b0402\n");
}

TEST(RecoveryOfLiveKeys, LeavesOutTheIdleOnesWithOrWithoutRoomForThem) {
  constexpr int kKeys = 5000;
  MemoryStore store;
  const Sample sample(store, kKeys);
  const int64_t wall_us = kTestStart.wall_us + (2 * kHour * 1000);
  Node whole(store, wall_us);
  for (const size_t max_memory : {size_t{1}, size_t{600'000}, SIZE_MAX}) {
    const Recovered live = RecoverLiveKeys(store, {.wall_us = wall_us, .max_memory = max_memory}).value();
    EXPECT_EQ(live.registry->Find("sliding_window")->keys().size(), 0);
    EXPECT_EQ(live.registry->Find("token_bucket")->keys().size(), 0);
    Limiter& monthly = *live.registry->Find("fixed_window");
    ASSERT_EQ(monthly.keys().size(), kKeys);
    EXPECT_EQ(monthly.overrides().size(), 1);
    for (int i = 0; i < kKeys; ++i) {
      const std::string key = std::to_string(i);
      ASSERT_EQ(Account(monthly, monthly.Hash(key), whole.operation()).Peek().current, 4 * (1 + (i % 3))) << i;
    }
  }
}

}  // namespace
}  // namespace hotkv
