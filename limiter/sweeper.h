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
  // Work is counted, not timed, in entries looked at.
  static constexpr size_t kSliceWork = 8000;
  static constexpr size_t kWorkPerShard = 8;
  // The pause after a round that left this many keys.
  static int64_t RestUs(size_t keys);

  // Does under a millisecond of whatever is due. True if more is waiting.
  bool Step(Registry& registry, const Operation& operation);

 private:
  std::optional<Walk> walk_;
  int64_t next_round_us_ = 0;
};

}  // namespace hotkv
