#include "storage/layout.h"

#include <endian.h>

#include <array>
#include <cstring>
#include <limits>
#include <set>
#include <utility>

#include "limiter/base/random_seed.h"
#include "limiter/time/wall_clock.h"

namespace hotkv {
namespace {

constexpr std::string_view kManifestKey = "manifest";

}  // namespace

std::string_view NameOf(Family family) {
  constexpr std::array<std::string_view, kFamilyCount> kNames = {"default", "limiters", "counters", "keys",
                                                                 "journal", "cold",     "events"};
  return kNames.at(static_cast<size_t>(family));
}

Manifest NewManifest(int64_t wall_us) { return {.seed = RandomSeed(), .clock = FirstTime(wall_us)}; }

Manifest RestoredManifest(int64_t dump_ms) {
  Manifest manifest = NewManifest(dump_ms * 1000);
  manifest.clock.jumps = {};
  return manifest;
}

void PutManifest(Batch& batch, const Manifest& manifest) {
  ByteBuffer out;
  for (const uint64_t field : {manifest.seed, manifest.next_id, static_cast<uint64_t>(manifest.clock.steady_us),
                               static_cast<uint64_t>(manifest.clock.wall_us), manifest.generation, manifest.page_count,
                               manifest.page_bytes, manifest.key_count, manifest.journal_begin, manifest.journal_end}) {
    out.AppendVarint(field);
  }
  if (manifest.clock.jumps != ClockJumps()) AppendJumps(out, manifest.clock.jumps);
  batch.Put(Family::kDefault, std::string(kManifestKey), std::string(out.view()));
}

std::optional<Manifest> DecodeManifest(std::string_view key, std::string_view value) {
  ByteReader in(value);
  Manifest manifest = {.seed = in.Varint(),
                       .next_id = in.Varint(),
                       .clock = {.steady_us = in.AtMost(kMaxTimeMs * 1000), .wall_us = in.AtMost(kMaxTimeMs * 1000)},
                       .generation = in.Varint(),
                       .page_count = in.Varint(),
                       .page_bytes = in.Varint(),
                       .key_count = in.Varint(),
                       .journal_begin = in.Varint(),
                       .journal_end = in.Varint()};
  if (!in.empty()) manifest.clock.jumps = ReadJumps(in);
  if (key != kManifestKey || !in.finished() || manifest.next_id == 0 || manifest.journal_begin > manifest.journal_end) {
    return std::nullopt;
  }
  return manifest;
}

std::string RowKey(uint64_t number) {
  const uint64_t big_endian = htobe64(number);
  return {reinterpret_cast<const char*>(&big_endian), sizeof big_endian};
}

std::string PageKey(uint64_t generation, LimiterId id, uint64_t last_hash) {
  return RowKey(generation) + RowKey(id) + RowKey(last_hash);
}

std::optional<uint64_t> TakeNumber(std::string_view& key) {
  uint64_t big_endian = 0;
  if (key.size() < sizeof big_endian) return std::nullopt;
  std::memcpy(&big_endian, key.data(), sizeof big_endian);
  key.remove_prefix(sizeof big_endian);
  return be64toh(big_endian);
}

std::string EndOfRows() { return RowKey(std::numeric_limits<uint64_t>::max()); }

void PutDefinitionChange(Batch& batch, DefinitionChange change) {
  switch (change.kind) {
    case DefinitionChange::Kind::kDefine:
      batch.Put(Family::kLimiters, RowKey(change.id), std::move(change.value));
      break;
    case DefinitionChange::Kind::kDrop:
      // Its pages and journal records stay until the next fold. They are ignored, since no definition has their id.
      batch.DeleteRange(Family::kLimiters, RowKey(change.id), RowKey(change.id + 1));
      break;
    case DefinitionChange::Kind::kSetOverride:
      batch.Put(Family::kLimiters, RowKey(change.id) + kOverrideMark + change.key, std::move(change.value));
      break;
    case DefinitionChange::Kind::kRemoveOverride:
      batch.Delete(Family::kLimiters, RowKey(change.id) + kOverrideMark + change.key);
      break;
  }
}

std::string ColdRowKey(LimiterId id, const Key& key) {
  const std::array<uint64_t, 2> numbers = {htobe64(id), htobe64(key.hash)};
  std::string row_key(kColdKeyOverhead + key.bytes.size(), '\0');
  std::memcpy(row_key.data(), numbers.data(), kColdKeyOverhead);
  PutBytes(row_key.data() + kColdKeyOverhead, key.bytes);
  return row_key;
}

std::optional<std::pair<LimiterId, Key>> ParseColdRowKey(std::string_view row_key) {
  const std::optional<uint64_t> id = TakeNumber(row_key);
  const std::optional<uint64_t> hash = TakeNumber(row_key);
  if (!id || !hash || row_key.size() > kMaxKeyBytes) return std::nullopt;
  return {{*id, {row_key, *hash}}};
}

void PutTallies(Batch& batch, const Registry& registry, std::span<const LimiterId> ids) {
  std::set<uint64_t> groups;
  for (const LimiterId id : ids) groups.insert(id / kTalliesPerRow);
  ByteBuffer row;
  ByteBuffer tally;
  for (const uint64_t group : groups) {
    row.Clear();
    for (auto at = registry.limiters().lower_bound(group * kTalliesPerRow);
         at != registry.limiters().end() && at->first / kTalliesPerRow == group; ++at) {
      tally.Clear();
      AppendTally(tally, at->second->tally());
      row.AppendVarint(at->first % kTalliesPerRow);
      row.AppendSized(tally.view());
    }
    if (row.empty()) {
      batch.Delete(Family::kCounters, RowKey(group));
    } else {
      batch.Put(Family::kCounters, RowKey(group), std::string(row.view()));
    }
  }
}

}  // namespace hotkv
