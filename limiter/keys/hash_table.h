#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "limiter/base/prefetch.h"
#include "limiter/keys/shard.h"
#include "limiter/memory_meter.h"

namespace hotkv {

inline constexpr uint64_t kLastHash = std::numeric_limits<uint64_t>::max();
inline constexpr Uint128 kAllHashes = Uint128{kLastHash} + 1;

// What one step of a sweep has done.
struct Swept {
  // Where its shard ends.
  uint64_t last_hash = kLastHash;
  size_t looked_at = 0;
  // If not, the same shard has to be swept again.
  bool finished = true;
};

// Maps keys to values. A directory, indexed by a hash's leading bits, points to shards that split in two when
// full (extendible hashing), so growth never moves more than one shard. An empty table owns no memory.
//
// Long walks go shard by shard, with a hash as the cursor, which stays valid whatever happens between two steps.
// An Entry pointer is valid until the next Insert, Erase or Sweep.
template <typename Value, typename OwnedKey = StoredKey>
class HashTable {
 public:
  using Entry = TableEntry<Value, OwnedKey>;

  // The meter outlives the table, and is told of every change but its destruction.
  HashTable(uint64_t seed, MemoryMeter& memory) : seed_(seed), memory_(memory) {}

  Key Hash(std::string_view bytes) const { return HashKey(bytes, seed_); }
  Entry* Find(const Key& key) { return size_ == 0 ? nullptr : ShardOf(key.hash).Find(key); }
  // What a search for one key has found. It spares the next search for that key, unless an entry has moved since.
  struct Bookmark {
    Entry* entry = nullptr;
    uint64_t moves = 0;
  };
  Entry* Find(const Key& key, Bookmark& mark) {
    if (mark.moves != moves_) mark = {Find(key), moves_};
    return mark.entry;
  }
  bool Contains(const Key& key) const { return size_ > 0 && ShardOf(key.hash).Find(key) != nullptr; }
  // The key is absent. Its value starts as Value().
  Entry& Insert(const Key& key);
  void Erase(const Key& key, Entry& entry);
  // For keys that are about to be inserted. If they are many and would have a shard to themselves, it is made at once.
  void Expect(std::span<const Key> keys);

  // Every change to an entry's value goes through here, which keeps the count of its memory.
  template <typename Change>
  void Modify(Entry& entry, Change change) {
    const size_t before = entry.value_heap_bytes();
    change(entry.value);
    if (const size_t after = entry.value_heap_bytes(); after != before) memory_.Replace(before, after);
  }

  // A look-up misses the cache at the index and then at the entry, and the first miss tells where the second lies.
  // Running each stage over a whole pipeline overlaps them.
  void PrefetchIndex(uint64_t hash) const {
    if (size_ > 0) PrefetchLine(ShardOf(hash).HomeSlot(hash));
  }
  // Returns the entry that Find would compare first, which may be another key's; null if there is none.
  const Entry* PrefetchEntry(uint64_t hash) const {
    if (size_ == 0) return nullptr;
    const EntryArray<Entry>& entries = ShardOf(hash).entries();
    const Entry* guess = ShardOf(hash).Guess(hash);
    // A new key will go behind the last. An empty shard may have no place for it yet.
    const char* place = guess != nullptr ? reinterpret_cast<const char*>(guess) : entries.PlaceOf(entries.size());
    if (place == nullptr) return nullptr;
    PrefetchLine(place);
    PrefetchLine(place + entries.stride() - 1);
    return guess;
  }
  // For a table that is itself out of the cache, these three come before PrefetchIndex.
  void PrefetchSize() const { PrefetchLine(&size_); }
  void PrefetchDirectory(uint64_t hash) const {
    PrefetchLine(static_cast<const void*>(directory_.data() + SlotOf(hash)));
  }
  void PrefetchShard(uint64_t hash) const {
    if (size_ > 0) PrefetchLine(&ShardOf(hash));
  }

  // The last hash of the shard that holds `hash`.
  uint64_t ShardEnd(uint64_t hash) const {
    return size_ == 0 ? kLastHash : hash | (kLastHash >> ShardOf(hash).depth());
  }

  // Visits the entries with hashes from `first` to ShardEnd(first), or to `last` if that comes sooner, in no order.
  template <typename Visit>
  void VisitShard(uint64_t first, Visit visit, uint64_t last = kLastHash) const {
    if (size_ == 0) return;
    const Shard& shard = ShardOf(first);
    const bool whole = (first << shard.depth()) == 0 && last >= ShardEnd(first);
    const EntryArray<Entry>& entries = shard.entries();
    for (size_t i = 0; i < entries.size(); ++i) {
      if constexpr (requires { entries[i].value.PrefetchHeap(); }) {
        constexpr size_t kAhead = 8;
        if (i + kAhead < entries.size()) entries[i + kAhead].value.PrefetchHeap();
      }
      const uint64_t hash = whole ? first : Hash(entries[i].key.view()).hash;
      if (hash >= first && hash <= last) visit(std::as_const(entries[i]));
    }
  }

  // Erases the dead entries from the shard that holds `hash`, unless none can be dead yet, and returns how many it
  // looked at. The reaper has `bool IsDead(const Entry&)` and, for the others, `int64_t FirstDeathUs()`.
  template <typename Reaper>
  size_t Sweep(uint64_t hash, int64_t now_us, Reaper reaper) {
    if (size_ == 0 || now_us < ShardOf(hash).sweep_at_us()) return 0;
    Shard& shard = ShardOf(hash);
    const size_t count = shard.entries().size();
    for (size_t i = count; i-- > 0;) {
      if (Entry& entry = shard.entries()[i]; reaper.IsDead(entry)) Remove(shard, entry);
    }
    shard.set_sweep_at_us(reaper.FirstDeathUs());
    Trim(shard);
    return count;
  }
  // No key in the shard of this hash runs out before this steady time; 0 if that is unknown.
  int64_t SweepAtUs(uint64_t hash) const { return size_ == 0 ? 0 : ShardOf(hash).sweep_at_us(); }
  // Cools the keys that VisitShard would visit.
  void Cool(uint64_t first, uint64_t last) {
    if (size_ == 0) return;
    const EntryArray<Entry>& entries = ShardOf(first).entries();
    VisitShard(first, [&entries](const Entry& entry) { entries[entries.PositionOf(entry)].key.Cool(); }, last);
  }
  // Gives back all the room that the shard of this hash can spare.
  void Shrink(uint64_t hash) {
    if (size_ == 0) return;
    Shard& shard = ShardOf(hash);
    const size_t before = shard.bytes();
    shard.Resize(shard.entries().size());
    NoteMove(before, shard.bytes());
  }

  // For when a key, or any key, may run out sooner than the last sweep saw.
  void ExpectEarlierDeath(uint64_t hash);
  void ExpectEarlierDeaths();

  // Frees one shard and returns how many entries it held. After the first call the table is fit only for more such
  // calls, until it is empty, and for destruction.
  size_t FreeOneShard();

  size_t size() const { return size_; }
  uint64_t seed() const { return seed_; }

 private:
  using Shard = hotkv::Shard<Entry>;

  // Enough for 25 billion keys. Only a full shard of keys that share so many bits of a secret hash could go deeper.
  static constexpr int kMaxDepth = 24;

  // Two shifts, since one of 64 bits, at depth 0, is undefined.
  size_t SlotOf(uint64_t hash) const { return (hash >> 1) >> (63 - depth_); }
  Shard& ShardOf(uint64_t hash) const { return *directory_[SlotOf(hash)]; }

  // Follows all that adds, removes or moves an entry.
  void NoteMove(size_t bytes_before, size_t bytes_after) {
    ++moves_;
    memory_.Replace(bytes_before, bytes_after);
  }
  void AddFirstShard();
  [[gnu::noinline]] void Split(uint64_t hash);
  void Remove(Shard& shard, Entry& entry);
  void Trim(Shard& shard);

  std::vector<Shard*> directory_;
  int depth_ = 0;
  size_t size_ = 0;
  uint64_t moves_ = 1;
  uint64_t seed_;
  MemoryMeter& memory_;
  std::vector<std::unique_ptr<Shard>> shards_;
};

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::AddFirstShard() {
  directory_ = {shards_.emplace_back(std::make_unique<Shard>(0)).get()};
  memory_.Replace(0, shards_.back()->bytes());
}

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::Expect(std::span<const Key> keys) {
  if (keys.size() < kMaxShardEntries / 4 || keys.size() > kMaxShardEntries) return;
  const uint64_t hash = keys.front().hash;
  uint64_t differing = 0;
  for (const Key& key : keys) differing |= key.hash ^ hash;
  const int depth = std::countl_zero(differing);
  if (depth > kMaxDepth) return;
  if (shards_.empty()) AddFirstShard();
  while (ShardOf(hash).depth() < depth) Split(hash);
  Shard& shard = ShardOf(hash);
  if (shard.depth() > depth || shard.entries().size() > 0) return;
  const size_t before = shard.bytes();
  shard.Resize(keys.size(), BestExtraFor(keys.size(), [keys](size_t i) { return keys[i].bytes.size(); }));
  NoteMove(before, shard.bytes());
}

template <typename Value, typename OwnedKey>
auto HashTable<Value, OwnedKey>::Insert(const Key& key) -> Entry& {
  if (shards_.empty()) AddFirstShard();
  while (ShardOf(key.hash).full()) Split(key.hash);
  Shard& shard = ShardOf(key.hash);
  const size_t before = shard.bytes();
  Entry& entry = shard.Insert(key);
  NoteMove(before, shard.bytes() + entry.value_heap_bytes());
  ++size_;
  return entry;
}

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::Erase(const Key& key, Entry& entry) {
  Shard& shard = ShardOf(key.hash);
  Remove(shard, entry);
  Trim(shard);
}

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::ExpectEarlierDeath(uint64_t hash) {
  if (size_ > 0) ShardOf(hash).set_sweep_at_us(0);
}

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::ExpectEarlierDeaths() {
  for (const auto& shard : shards_) shard->set_sweep_at_us(0);
}

template <typename Value, typename OwnedKey>
size_t HashTable<Value, OwnedKey>::FreeOneShard() {
  if (shards_.empty()) return 0;
  const std::unique_ptr<Shard> shard = std::move(shards_.back());
  shards_.pop_back();
  size_t bytes = shard->bytes();
  for (size_t i = 0; i < shard->entries().size(); ++i) bytes += shard->entries()[i].value_heap_bytes();
  NoteMove(bytes, 0);
  size_ -= shard->entries().size();
  return shard->entries().size();
}

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::Split(uint64_t hash) {
  Shard& whole = ShardOf(hash);
  const int depth = whole.depth() + 1;
  if (depth > kMaxDepth) throw std::length_error("too many keys share a hash prefix");
  if (depth > depth_) {
    std::vector<Shard*> doubled(2 * directory_.size());
    for (size_t i = 0; i < doubled.size(); ++i) doubled[i] = directory_[i / 2];
    directory_ = std::move(doubled);
    depth_ = depth;
  }

  const size_t before = whole.bytes();
  EntryArray<Entry>& entries = whole.entries();
  std::vector<uint64_t> hashes(entries.size());
  for (size_t i = 0; i < hashes.size(); ++i) hashes[i] = Hash(entries[i].key.view()).hash;
  const auto is_upper = [depth](uint64_t of) { return ((of >> (64 - depth)) & 1) != 0; };
  const auto upper_count = static_cast<size_t>(std::ranges::count_if(hashes, is_upper));

  Shard lower(depth);
  Shard& upper = *shards_.emplace_back(std::make_unique<Shard>(depth));
  const size_t extra_key_bytes = entries.PrepareToMove();
  lower.Resize(hashes.size() - upper_count, extra_key_bytes);
  upper.Resize(upper_count, extra_key_bytes);
  for (size_t i = 0; i < hashes.size(); ++i) {
    (is_upper(hashes[i]) ? upper : lower).Adopt(std::move(entries[i]), hashes[i]);
  }
  NoteMove(before, lower.bytes() + upper.bytes());
  whole = std::move(lower);

  const size_t slots_per_half = size_t{1} << (depth_ - depth);
  const size_t first_upper_slot = ((SlotOf(hash) / slots_per_half) | 1) * slots_per_half;
  std::fill_n(&directory_[first_upper_slot], slots_per_half, &upper);
}

template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::Remove(Shard& shard, Entry& entry) {
  const size_t before = shard.bytes() + entry.value_heap_bytes();
  shard.Erase(entry, seed_);
  NoteMove(before, shard.bytes());
  --size_;
}

// Shards never merge: an empty one takes under 100 bytes, and all go with the table's last key.
template <typename Value, typename OwnedKey>
void HashTable<Value, OwnedKey>::Trim(Shard& shard) {
  const size_t before = shard.bytes();
  shard.Trim();
  NoteMove(before, shard.bytes());
  if (size_ > 0) return;
  while (!shards_.empty()) FreeOneShard();
  shards_.shrink_to_fit();
  directory_ = std::vector<Shard*>();
  depth_ = 0;
}

}  // namespace hotkv
