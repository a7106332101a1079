#include "limiter/keys/key_table.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace hotkv {
namespace {

// Enough for 25 billion keys. Only a full shard of keys that share so many bits of a secret hash could go deeper.
constexpr int kMaxDepth = 24;

}  // namespace

Entry& KeyTable::Insert(const Key& key) {
  if (shards_.empty()) {
    directory_ = {shards_.emplace_back(std::make_unique<Shard>(0)).get()};
    memory_.Replace(0, shards_.back()->bytes());
  }
  while (ShardOf(key.hash).full()) Split(key.hash);
  Shard& shard = ShardOf(key.hash);
  const size_t before = shard.bytes();
  Entry& entry = shard.Insert({.state = {}, .key = StoredKey(key.bytes)}, key.hash);
  memory_.Replace(before, shard.bytes() + entry.heap_bytes());
  ++size_;
  return entry;
}

void KeyTable::Erase(const Key& key, Entry& entry) {
  Shard& shard = ShardOf(key.hash);
  Remove(shard, entry);
  Trim(shard);
}

void KeyTable::Put(const Key& key, KeyState state) {
  Entry* entry = Find(key);
  if (state.empty()) {
    if (entry != nullptr) Erase(key, *entry);
    return;
  }
  Modify(entry != nullptr ? *entry : Insert(key), [&state](KeyState& stored) { stored = std::move(state); });
  ExpectEarlierDeath(key.hash);
}

void KeyTable::ExpectEarlierDeath(uint64_t hash) {
  if (size_ > 0) ShardOf(hash).set_sweep_at_us(0);
}

void KeyTable::ExpectEarlierDeaths() {
  for (const auto& shard : shards_) shard->set_sweep_at_us(0);
}

size_t KeyTable::FreeOneShard() {
  if (shards_.empty()) return 0;
  const std::unique_ptr<Shard> shard = std::move(shards_.back());
  shards_.pop_back();
  size_t bytes = shard->bytes();
  for (const Entry& entry : shard->entries()) bytes += entry.heap_bytes();
  memory_.Replace(bytes, 0);
  size_ -= shard->entries().size();
  return shard->entries().size();
}

void KeyTable::Split(uint64_t hash) {
  Shard& whole = ShardOf(hash);
  const int depth = whole.depth() + 1;
  if (depth > kMaxDepth) throw std::length_error("too many keys share a hash prefix");
  if (depth > depth_) {
    std::vector<Shard*> doubled(2 * directory_.size());
    for (size_t i = 0; i < doubled.size(); ++i) doubled[i] = directory_[i / 2];
    directory_ = std::move(doubled);
    depth_ = depth;
  }

  std::vector<uint64_t> hashes;
  hashes.reserve(Shard::kMaxEntries);
  for (const Entry& entry : whole.entries()) hashes.push_back(Hash(entry.key.view()).hash);
  const auto is_upper = [depth](uint64_t of) { return ((of >> (64 - depth)) & 1) != 0; };
  const auto upper_count = static_cast<size_t>(std::ranges::count_if(hashes, is_upper));

  Shard lower(depth);
  Shard& upper = *shards_.emplace_back(std::make_unique<Shard>(depth));
  lower.Resize(hashes.size() - upper_count);
  upper.Resize(upper_count);
  for (size_t i = 0; i < hashes.size(); ++i) {
    (is_upper(hashes[i]) ? upper : lower).Insert(std::move(whole.entries()[i]), hashes[i]);
  }
  memory_.Replace(whole.bytes(), lower.bytes() + upper.bytes());
  whole = std::move(lower);

  const size_t slots_per_half = size_t{1} << (depth_ - depth);
  const size_t first_upper_slot = ((SlotOf(hash) / slots_per_half) | 1) * slots_per_half;
  std::fill_n(&directory_[first_upper_slot], slots_per_half, &upper);
}

void KeyTable::Remove(Shard& shard, Entry& entry) {
  memory_.Replace(entry.heap_bytes(), 0);
  shard.Erase(entry, seed_);
  --size_;
}

// Shards never merge: an empty one takes under 100 bytes, and all go with the table's last key.
void KeyTable::Trim(Shard& shard) {
  const size_t before = shard.bytes();
  shard.Trim();
  memory_.Replace(before, shard.bytes());
  if (size_ > 0) return;
  while (!shards_.empty()) FreeOneShard();
  shards_.shrink_to_fit();
  directory_ = std::vector<Shard*>();
  depth_ = 0;
}

}  // namespace hotkv
