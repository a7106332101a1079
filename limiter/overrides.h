#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "limiter/algorithms/drain.h"
#include "limiter/keys/hash_table.h"

namespace hotkv {

struct Override {
  int64_t limit = 0;
  // Only where the algorithm has a drain.
  Drain drain{};
};

// The keys that have a limit of their own: in key order for listing, and behind a hash index for checks.
class Overrides {
 public:
  using Map = std::map<std::string, Override, std::less<>>;

  Overrides(uint64_t seed, MemoryMeter& memory) : index_(seed, memory), memory_(memory) {}

  const Override* Find(const Key& key) {
    const auto* entry = index_.Find(key);
    return entry == nullptr ? nullptr : entry->value;
  }
  void Set(const Key& key, const Override& value);
  void Remove(const Key& key);

  // Frees some, and returns how many. As with HashTable::FreeOneShard, there is no way back.
  size_t FreeSome();

  const Map& map() const { return map_; }
  bool empty() const { return map_.empty(); }

 private:
  void Erase(Map::iterator at);

  Map map_;
  HashTable<const Override*> index_;
  MemoryMeter& memory_;
};

}  // namespace hotkv
