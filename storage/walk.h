#pragma once

#include <cstdint>
#include <utility>

#include "limiter/registry.h"

namespace hotkv {

// A place in a walk over every shard of every limiter, in the order of ids and hashes. Limiters may come and go between
// two steps.
class Walk {
 public:
  // The limiter at this place or, if it is gone, the next one. Null when the walk is over.
  Limiter* Current(const Registry& registry) {
    Limiter* found = registry.FindFrom(id_);
    if (found != nullptr && std::exchange(id_, found->id()) != found->id()) hash_ = 0;
    return found;
  }
  uint64_t hash() const { return hash_; }

  void MovePast(uint64_t last_hash) {
    hash_ = last_hash + 1;
    if (last_hash == kLastHash) ++id_;
  }

 private:
  LimiterId id_ = 0;
  uint64_t hash_ = 0;
};

}  // namespace hotkv
