#pragma once

#include "limiter/keys/hash_table.h"
#include "limiter/keys/key_state.h"

namespace hotkv {

// A limiter's keys, with their usage.
class KeyTable : public HashTable<KeyState> {
 public:
  using HashTable::HashTable;

  // Erases the key if the state is empty, unless it is to keep its place.
  void Put(const Key& key, KeyState state, bool keep_place = false) {
    Entry* entry = Find(key);
    if (state.empty() && !keep_place) {
      if (entry != nullptr) Erase(key, *entry);
      return;
    }
    Modify(entry != nullptr ? *entry : Insert(key), [&state](KeyState& stored) { stored = std::move(state); });
    ExpectEarlierDeath(key.hash);
  }

  // The index, the entry, and for a key with a log of charges, that log and then its two ends. `guess` is the caller's
  // note from one stage to the next, between which the table does not change.
  static constexpr int kPrefetchStages = 4;
  static constexpr int kFirstLogStage = 2;
  void Prefetch(uint64_t hash, int stage, const Entry*& guess) const {
    if (stage == 0) return PrefetchIndex(hash);
    if (stage == 1) guess = PrefetchEntry(hash);
    if (stage == 1 || guess == nullptr || !guess->value.has_log()) return;
    if (stage == kFirstLogStage) return guess->value.PrefetchHeap();
    // A check drops charges at one end and adds its own at the other.
    const std::string_view charges = guess->value.log().encoded();
    PrefetchLine(charges.data());
    PrefetchLine(charges.data() + charges.size());
  }
};

using Entry = KeyTable::Entry;
static_assert(sizeof(Entry) == 32);

}  // namespace hotkv
