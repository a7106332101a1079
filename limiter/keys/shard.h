#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "limiter/keys/key.h"
#include "limiter/keys/key_state.h"

namespace hotkv {

struct Entry {
  KeyState state;
  StoredKey key;

  size_t heap_bytes() const { return state.heap_bytes() + key.heap_bytes(); }
};
static_assert(sizeof(Entry) == 40);

// A few thousand keys: dense entries behind an open-addressed index of 4-byte slots. It is small enough that growing,
// sweeping or encoding one is no noticeable pause. Insert and Erase move entries.
class Shard {
 public:
  static constexpr size_t kMaxEntries = 3072;

  explicit Shard(int depth) : index_(kMinSlots), depth_(depth) {}

  Entry* Find(const Key& key) {
    for (size_t at = key.hash & mask(); index_[at] != 0; at = (at + 1) & mask()) {
      if (TagOf(index_[at]) != TagOfHash(key.hash)) continue;
      Entry& entry = entries_[PositionOf(index_[at])];
      if (SameBytes(entry.key.view(), key.bytes)) return &entry;
    }
    return nullptr;
  }

  // The entry that Find would compare first, found without touching it; null if there is none.
  const Entry* Guess(uint64_t hash) const {
    for (size_t at = hash & mask(); index_[at] != 0; at = (at + 1) & mask()) {
      if (TagOf(index_[at]) == TagOfHash(hash)) return &entries_[PositionOf(index_[at])];
    }
    return nullptr;
  }
  const void* HomeSlot(uint64_t hash) const { return &index_[hash & mask()]; }

  // The key is absent, and the shard is not full.
  Entry& Insert(Entry entry, uint64_t hash);
  // The last entry takes the place of the erased one.
  void Erase(Entry& entry, uint64_t seed);
  // Makes room for `count` entries, with no more to spare than growth would leave.
  [[gnu::noinline]] void Resize(size_t count);
  // Gives memory back if most of it is unused.
  void Trim();

  std::span<Entry> entries() { return entries_; }
  std::span<const Entry> entries() const { return entries_; }
  bool full() const { return entries_.size() == kMaxEntries; }
  // The arrays alone, without what entries own.
  size_t bytes() const {
    return sizeof(Shard) + (entries_.capacity() * sizeof(Entry)) + (index_.size() * sizeof(Slot));
  }

  // How many leading bits the hashes in this shard share.
  int depth() const { return depth_; }
  // No key here runs out before this steady time; 0 if that is unknown.
  int64_t sweep_at_us() const { return sweep_at_us_; }
  void set_sweep_at_us(int64_t time_us) { sweep_at_us_ = time_us; }

 private:
  // The hash's low 20 bits, then the entry's position plus one. 0 is a free slot. The hash bits include those that
  // choose the home slot, so the index can be rebuilt and repaired without reading a key.
  using Slot = uint32_t;
  static constexpr int kPositionBits = 12;
  static constexpr Slot kPositionMask = (Slot{1} << kPositionBits) - 1;
  static constexpr size_t kMinSlots = 4;

  static Slot TagOf(Slot slot) { return slot & ~kPositionMask; }
  static Slot TagOfHash(uint64_t hash) { return static_cast<Slot>(hash) << kPositionBits; }
  static size_t PositionOf(Slot slot) { return (slot & kPositionMask) - 1; }
  static Slot SlotFor(uint64_t hash, size_t position) { return TagOfHash(hash) | static_cast<Slot>(position + 1); }

  size_t mask() const { return index_.size() - 1; }
  size_t HomeOf(Slot slot) const { return (slot >> kPositionBits) & mask(); }
  void Place(Slot slot);
  size_t Locate(size_t position, uint64_t seed) const;

  std::vector<Slot> index_;
  std::vector<Entry> entries_;
  int64_t sweep_at_us_ = 0;
  int depth_;
};

}  // namespace hotkv
