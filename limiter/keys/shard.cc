#include "limiter/keys/shard.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <utility>

namespace hotkv {
namespace {

// Four steps to each doubling: 4, 5, 6, 7, 8, 10, 12... On average a tenth of the array is spare.
size_t CapacityFor(size_t count) {
  const size_t step = std::max<size_t>(std::bit_floor(count) / 4, 1);
  return DivideRoundingUp(count, step) * step;
}

}  // namespace

Entry& Shard::Insert(Entry entry, uint64_t hash) {
  if (entries_.size() == entries_.capacity()) Resize(entries_.size() + 1);
  Place(SlotFor(hash, entries_.size()));
  sweep_at_us_ = 0;
  return entries_.emplace_back(std::move(entry));
}

void Shard::Erase(Entry& entry, uint64_t seed) {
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

void Shard::Resize(size_t count) {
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

void Shard::Trim() {
  if (entries_.size() < entries_.capacity() / 2 || entries_.empty()) Resize(entries_.size());
}

void Shard::Place(Slot slot) {
  size_t at = HomeOf(slot);
  while (index_[at] != 0) at = (at + 1) & mask();
  index_[at] = slot;
}

size_t Shard::Locate(size_t position, uint64_t seed) const {
  const Slot slot = SlotFor(HashKey(entries_[position].key.view(), seed).hash, position);
  size_t at = HomeOf(slot);
  while (index_[at] != slot) at = (at + 1) & mask();
  return at;
}

}  // namespace hotkv
