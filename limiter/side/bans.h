#pragma once

#include "limiter/keys/hash_table.h"
#include "limiter/side/side_record.h"

namespace hotkv {

// The latest ban of each key, from its start until the key is forgiven.
class Bans {
 public:
  struct Ban {
    // How many the key has had, this one included.
    int64_t count = 0;
    int64_t free_us = 0;
    int64_t forgiven_us = 0;
    int64_t epoch = 0;
  };

  Bans(uint64_t seed, MemoryMeter& memory) : table_(seed, memory) {}

  // It may have lapsed, or have been lifted.
  const Ban* Find(const Key& key) {
    const auto* entry = table_.Find(key);
    return entry != nullptr ? &entry->value : nullptr;
  }
  // The record is a kBan or a kEndOfBans.
  void Apply(const Key& key, const SideRecord& record);
  void Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const;
  // Frees those of the shard that have lapsed, or are of another epoch. Returns how many it looked at.
  size_t Sweep(uint64_t hash, int64_t now_us, int64_t epoch);
  void ExpectEarlierLapses() { table_.ExpectEarlierDeaths(); }

  const HashTable<Ban>& table() const { return table_; }

 private:
  HashTable<Ban> table_;
};

}  // namespace hotkv
