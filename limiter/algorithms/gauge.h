// What the algorithms have in common, and the decisions that follow from it.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>

#include "limiter/decision.h"
#include "limiter/keys/key_state.h"

namespace hotkv {

// An algorithm at one moment. Used comes before any other call on a state.
template <typename G>
concept Gauge = requires(const G gauge, KeyState& state, int64_t units, int64_t age_ms) {
  // The units in use, rounded up. Costs and limits are whole, so every decision follows exactly from this.
  { gauge.Used(state) } -> std::same_as<int64_t>;
  // Milliseconds, rounded up, until no more than `units` are in use; more are now.
  { gauge.WaitUntilAtMost(state, units) } -> std::same_as<int64_t>;
  // `units` is above 0 and leaves the usage within 2^63-1.
  gauge.Add(state, units);
  // Something is in use. The state is empty once nothing is.
  gauge.Refund(state, units, age_ms);
  // A key is idle once the limiter's odometer has passed the key's mark.
  { gauge.HasPassed(G::MarkOf(state)) } -> std::same_as<bool>;
  { gauge.WaitUntilPassed(G::MarkOf(state)) } -> std::same_as<int64_t>;
};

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
