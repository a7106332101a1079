// The rows of a store, as docs/internals/store-format.md lays them out.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "limiter/registry.h"
#include "limiter/saving/change.h"
#include "limiter/time/now.h"
#include "storage/store.h"

namespace hotkv {

inline constexpr int kStoreFormat = 3;

// The one row of the default family, written with every batch. It says which pages and journal rows make up the state;
// any others are left over from unfinished work.
struct Manifest {
  uint64_t seed = 0;
  LimiterId next_id = 1;
  Now clock{};
  // Of the last finished fold: its number, and what it wrote.
  uint64_t generation = 0;
  uint64_t page_count = 0;
  uint64_t page_bytes = 0;
  uint64_t key_count = 0;
  // Positions count the bytes ever journalled.
  uint64_t journal_begin = 0;
  uint64_t journal_end = 0;

  bool operator==(const Manifest&) const = default;
};

// For a new store, with a random seed.
Manifest NewManifest(int64_t wall_us);
// The same for the limiters of a dump, whose time is not in doubt as that of a new store is.
Manifest RestoredManifest(int64_t dump_ms);
void PutManifest(Batch& batch, const Manifest& manifest);
std::optional<Manifest> DecodeManifest(std::string_view key, std::string_view value);

// Row keys are made of big-endian numbers, which sort as numbers do.
std::string RowKey(uint64_t number);
std::string PageKey(uint64_t generation, LimiterId id, uint64_t last_hash);
// Takes a number from the front of a row key. Empty if the key is too short.
std::optional<uint64_t> TakeNumber(std::string_view& key);
// Sorts after every key that starts with a number.
std::string EndOfRows();

// What stands between the id and the key in an override's row key.
inline constexpr char kOverrideMark = 'o';

void PutDefinitionChange(Batch& batch, DefinitionChange change);

// Cold rows lie in the order of their limiters and hashes, as pages do.
inline constexpr size_t kColdKeyOverhead = 16;
std::string ColdRowKey(LimiterId id, const Key& key);
// Empty if it is malformed. The key borrows from it.
std::optional<std::pair<LimiterId, Key>> ParseColdRowKey(std::string_view row_key);
// What follows the id in the row key of a limiter's ColdCounts.
inline constexpr char kColdCountsMark = 'c';
inline std::string ColdCountsKey(LimiterId id) { return RowKey(id) + kColdCountsMark; }

// Tallies change with every batch, and a row for each of 10,000 busy limiters would take all of the storage thread's
// time. So neighbouring ids share a row.
inline constexpr uint64_t kTalliesPerRow = 64;
// Writes the rows of these limiters, some of which may have been dropped.
void PutTallies(Batch& batch, const Registry& registry, std::span<const LimiterId> ids);

}  // namespace hotkv
