#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <vector>

#include "limiter/keys/shard.h"
#include "limiter/memory_meter.h"
#include "limiter/prefetch.h"

namespace hotkv {

inline constexpr uint64_t kLastHash = std::numeric_limits<uint64_t>::max();
inline constexpr Uint128 kAllHashes = Uint128{kLastHash} + 1;

// Maps keys to their state. A directory, indexed by a hash's leading bits, points to shards that split in two when
// full (extendible hashing), so growth never moves more than one shard. An empty table owns no memory.
//
// Long walks go shard by shard, with a hash as the cursor, which stays valid whatever happens between two steps.
// An Entry pointer is valid until the next Insert, Erase or Sweep.
class KeyTable {
 public:
  // The meter outlives the table, and is told of every change but its destruction.
  KeyTable(uint64_t seed, MemoryMeter& memory) : seed_(seed), memory_(memory) {}

  Key Hash(std::string_view bytes) const { return HashKey(bytes, seed_); }
  Entry* Find(const Key& key) { return size_ == 0 ? nullptr : ShardOf(key.hash).Find(key); }
  // The key is absent. Its state starts empty.
  Entry& Insert(const Key& key);
  void Erase(const Key& key, Entry& entry);

  // Every change to an entry's state goes through here, which keeps the count of its memory.
  template <typename Change>
  void Modify(Entry& entry, Change change) {
    const size_t before = entry.state.heap_bytes();
    change(entry.state);
    if (const size_t after = entry.state.heap_bytes(); after != before) memory_.Replace(before, after);
  }
  // Erases the key if the state is empty.
  void Put(const Key& key, KeyState state);

  // A look-up misses the cache at the index, at the entry, at its log and at the log's ends, and each miss tells where
  // the next one lies. Running each stage over a whole pipeline overlaps them.
  static constexpr int kPrefetchStages = 4;
  static constexpr int kFirstLogStage = 2;
  void Prefetch(uint64_t hash, int stage) const {
    if (size_ == 0) return;
    const Shard& shard = ShardOf(hash);
    if (stage == 0) {
      PrefetchLine(shard.HomeSlot(hash));
    } else if (const Entry* entry = shard.Guess(hash); stage == 1) {
      // A new key will go behind the last.
      if (entry == nullptr) entry = shard.entries().data() + shard.entries().size();
      PrefetchLine(entry);
      PrefetchLine(reinterpret_cast<const char*>(entry) + sizeof(Entry) - 1);
    } else if (entry != nullptr && stage == kFirstLogStage) {
      PrefetchLog(*entry);
    } else if (entry != nullptr && entry->state.has_log()) {
      // A check drops charges at one end and adds its own at the other.
      const std::string_view charges = entry->state.log()->encoded();
      PrefetchLine(charges.data());
      PrefetchLine(charges.data() + charges.size());
    }
  }

  // For a table that is itself out of the cache, these two come before Prefetch.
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

  // Visits the entries with hashes from `first` to ShardEnd(first), in no order.
  template <typename Visit>
  void VisitShard(uint64_t first, Visit visit) const {
    if (size_ == 0) return;
    const Shard& shard = ShardOf(first);
    const bool whole = (first << shard.depth()) == 0;
    const std::span<const Entry> entries = shard.entries();
    for (size_t i = 0; i < entries.size(); ++i) {
      constexpr size_t kAhead = 8;
      if (i + kAhead < entries.size()) PrefetchLog(entries[i + kAhead]);
      if (whole || Hash(entries[i].key.view()).hash >= first) visit(entries[i]);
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
  // For when a key, or any key, may run out sooner than the last sweep saw.
  void ExpectEarlierDeath(uint64_t hash);
  void ExpectEarlierDeaths();

  // Frees one shard and returns how many entries it held. After the first call the table is fit only for more such
  // calls, until it is empty, and for destruction.
  size_t FreeOneShard();

  size_t size() const { return size_; }

 private:
  // Two shifts, since one of 64 bits, at depth 0, is undefined.
  size_t SlotOf(uint64_t hash) const { return (hash >> 1) >> (63 - depth_); }
  Shard& ShardOf(uint64_t hash) const { return *directory_[SlotOf(hash)]; }

  static void PrefetchLog(const Entry& entry) {
    if (!entry.state.has_log()) return;
    PrefetchLine(entry.state.log());
    PrefetchLine(reinterpret_cast<const char*>(entry.state.log()) + 47);  // The smallest block's last byte.
  }

  [[gnu::noinline]] void Split(uint64_t hash);
  void Remove(Shard& shard, Entry& entry);
  void Trim(Shard& shard);

  std::vector<Shard*> directory_;
  int depth_ = 0;
  size_t size_ = 0;
  uint64_t seed_;
  MemoryMeter& memory_;
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace hotkv
