#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "limiter/keys/hash_table.h"
#include "limiter/limiter.h"

namespace hotkv {

// All of one limiter's cold rows within a range of hashes.
struct ColdRange {
  using HashAndKey = std::pair<uint64_t, std::string>;

  LimiterId id = 0;
  uint64_t first_hash = 0;
  uint64_t last_hash = kLastHash;
  std::map<HashAndKey, std::string> rows{};
};

// A limiter of its own that has only the keys of a range. So they can be listed and swept as any others are, while they
// stay cold.
class ColdCopy {
 public:
  // The rows have passed KeyMover::CanTake.
  ColdCopy(Limiter& original, const ColdRange& range, const Operation& operation);

  Limiter& limiter() { return limiter_; }
  const Operation& operation() const { return operation_; }

 private:
  MemoryBudget budget_;
  ChangeLog unsaved_;
  Operation operation_;
  Limiter limiter_;
};

}  // namespace hotkv
