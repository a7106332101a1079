#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <span>
#include <utility>
#include <vector>

#include "limiter/invariant.h"
#include "limiter/keys/key.h"
#include "limiter/numbers.h"

namespace hotkv {

inline constexpr size_t kMaxShardEntries = 3072;

// A few thousand keys: dense entries behind an open-addressed index of 4-byte slots. It is small enough that growing,
// sweeping or encoding one is no noticeable pause. Insert and Erase move entries.
template <typename Entry>
class Shard {
 public:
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
  bool full() const { return entries_.size() == kMaxShardEntries; }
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

  // Four steps to each doubling: 4, 5, 6, 7, 8, 10, 12... On average a tenth of the array is spare.
  static size_t CapacityFor(size_t count) {
    const size_t step = std::max<size_t>(std::bit_floor(count) / 4, 1);
    return DivideRoundingUp(count, step) * step;
  }

  size_t mask() const { return index_.size() - 1; }
  size_t HomeOf(Slot slot) const { return (slot >> kPositionBits) & mask(); }
  void Place(Slot slot);
  size_t Locate(size_t position, uint64_t seed) const;

  std::vector<Slot> index_;
  std::vector<Entry> entries_;
  int64_t sweep_at_us_ = 0;
  int depth_;
};

template <typename Entry>
Entry& Shard<Entry>::Insert(Entry entry, uint64_t hash) {
  HOTKV_ASSERT(!full());
  if (entries_.size() == entries_.capacity()) Resize(entries_.size() + 1);
  Place(SlotFor(hash, entries_.size()));
  sweep_at_us_ = 0;
  return entries_.emplace_back(std::move(entry));
}

template <typename Entry>
void Shard<Entry>::Erase(Entry& entry, uint64_t seed) {
  const auto position = static_cast<size_t>(&entry - entries_.data());
  // Closes the hole by moving back each later slot of the run that may stand there, so there are no tombstones.
  size_t hole = Locate(position, seed);
  for (size_t at = (hole + 1) & mask(); index_[at] != 0; at = (at + 1) & mask()) {
    if (((at - HomeOf(index_[at])) & mask()) < ((at - hole) & mask())) continue;
    index_[hole] = index_[at];
    hole = at;
  }
  index_[hole] = 0;

  if (const size_t last = entries_.size() - 1; position != last) {
    Slot& slot = index_[Locate(last, seed)];
    slot = TagOf(slot) | static_cast<Slot>(position + 1);
    entry = std::move(entries_.back());
  }
  entries_.pop_back();
}

template <typename Entry>
void Shard<Entry>::Resize(size_t count) {
  const size_t capacity = CapacityFor(count);
  std::vector<Entry> entries;
  entries.reserve(capacity);
  std::ranges::move(entries_, std::back_inserter(entries));
  entries_ = std::move(entries);

  // At most three quarters of the slots are ever taken.
  const size_t slots = std::max(kMinSlots, std::bit_ceil(DivideRoundingUp<size_t>(capacity * 4, 3)));
  if (slots == index_.size()) return;
  for (const Slot slot : std::exchange(index_, std::vector<Slot>(slots))) {
    if (slot != 0) Place(slot);
  }
}

template <typename Entry>
void Shard<Entry>::Trim() {
  if (entries_.size() < entries_.capacity() / 2 || entries_.empty()) Resize(entries_.size());
}

template <typename Entry>
void Shard<Entry>::Place(Slot slot) {
  size_t at = HomeOf(slot);
  while (index_[at] != 0) at = (at + 1) & mask();
  index_[at] = slot;
}

template <typename Entry>
size_t Shard<Entry>::Locate(size_t position, uint64_t seed) const {
  const Slot slot = SlotFor(HashKey(entries_[position].key.view(), seed).hash, position);
  size_t at = HomeOf(slot);
  while (index_[at] != slot) at = (at + 1) & mask();
  return at;
}

}  // namespace hotkv
