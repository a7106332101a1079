#pragma once

#include <cstdint>
#include <optional>

#include "limiter/registry.h"
#include "limiter/walk.h"

namespace hotkv {

// Frees idle keys and dropped limiters, in slices. A round starts about once a second (every five with ten million
// keys), and passes over the shards in which nothing can have run out.
class Sweeper {
 public:
  // Does under a millisecond of whatever is due. True if more is waiting.
  bool Step(Registry& registry, const Turn& turn);

 private:
  std::optional<Walk> walk_;
  int64_t next_round_us_ = 0;
};

}  // namespace hotkv
