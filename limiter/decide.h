// The decisions that follow from a gauge, whatever its algorithm.
#pragma once

#include <algorithm>

#include "limiter/algorithms/algorithm.h"
#include "limiter/decision.h"

namespace hotkv {

// Whether `cost` fits, as things stand: `remaining` has not had the cost taken off. The wait may be kNeverFits.
template <Gauge G>
Decision Decide(const G& gauge, const KeyState& state, int64_t limit, int64_t cost) {
  const int64_t used = gauge.Used(state);
  Decision decision = {.remaining = std::max<int64_t>(0, limit - used), .limit = limit, .current = used};
  if (cost > limit || limit == 0) {
    decision.retry_after_ms = kNeverFits;
  } else if (used > limit - cost) {
    decision.retry_after_ms = gauge.WaitUntilAtMost(state, limit - cost);
  } else {
    decision.allowed = true;
  }
  return decision;
}

template <Gauge G>
LongDecision WithWaits(const Decision& decision, const G& gauge, const KeyState& state) {
  const int64_t used = gauge.Used(state);
  if (used == 0) return {decision, 0, 0};
  const int64_t used_at_next_rise = std::max<int64_t>(0, std::min(used, decision.limit) - 1);
  return {decision, gauge.WaitUntilAtMost(state, used_at_next_rise), gauge.WaitUntilAtMost(state, 0)};
}

}  // namespace hotkv
