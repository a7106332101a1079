#pragma once

#include <algorithm>
#include <cstdint>

namespace hotkv {

// One reading of both clocks, taken at the edge of the program and passed down.
struct Now {
  // Starts at Unix time when a store is made, and from then on only advances.
  int64_t steady_us = 0;
  // Unix time, which may step either way. Only fixed windows and the measure of downtime use it.
  int64_t wall_us = 0;

  int64_t steady_ms() const { return steady_us / 1000; }
  int64_t wall_ms() const { return wall_us / 1000; }

  bool operator==(const Now&) const = default;
};

// The time after a stop at `saved`: downtime counts, by the wall clock and never below zero.
constexpr Now Resume(Now saved, int64_t wall_us) {
  return {.steady_us = saved.steady_us + std::max<int64_t>(0, wall_us - saved.wall_us), .wall_us = wall_us};
}

}  // namespace hotkv
