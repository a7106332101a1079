#pragma once

#include <algorithm>
#include <cstdint>

#include "limiter/algorithms/calendar.h"
#include "limiter/keys/key_state.h"

namespace hotkv {

// A fixed window's odometer. The number only rises; usage that moves to another span keeps it.
struct Period {
  uint64_t number = 0;
  Span span{};

  // False if the wall clock has left the span: past its end, or before its start by more than a small step back.
  // A step is small up to an hour, or up to the span's own length if that is less.
  bool Covers(int64_t wall_ms) const {
    constexpr int64_t kHourMs = 3'600'000;
    return wall_ms < span.end_ms && wall_ms >= span.start_ms - std::min(kHourMs, span.end_ms - span.start_ms);
  }
  // What takes the place of a period that does not cover `wall_ms`.
  [[gnu::noinline]] Period Following(const Policy& policy, int64_t wall_ms) const {
    return {.number = wall_ms >= span.end_ms ? number + 1 : number, .span = PeriodHolding(policy, wall_ms, span)};
  }

  bool operator==(const Period&) const = default;
};

// A fixed window at a moment that its period covers.
class PeriodGauge {
 public:
  PeriodGauge(const Period& period, int64_t wall_ms) : period_(period), wall_ms_(wall_ms) {}

  KeyState StateUsing(int64_t units) const {
    return units == 0 ? KeyState() : KeyState(period_.number, static_cast<uint64_t>(units));
  }

  int64_t Used(const KeyState& state) const { return HasPassed(state.high()) ? 0 : Saturate(state.low()); }
  int64_t WaitUntilAtMost(const KeyState& state, int64_t /*units*/) const { return WaitUntilPassed(state.high()); }
  void Add(KeyState& state, int64_t units) const { state = StateUsing(Used(state) + units); }
  void Refund(KeyState& state, int64_t units, int64_t age_ms) const {
    // After a small step back the clock stands before the period, and "now" still belongs to it.
    if (age_ms > std::max<int64_t>(0, wall_ms_ - period_.span.start_ms)) return;
    state = StateUsing(Used(state) - std::min(Used(state), units));
  }

  static uint64_t MarkOf(const KeyState& state) { return state.high(); }
  bool HasPassed(uint64_t mark) const { return mark < period_.number; }
  int64_t WaitUntilPassed(uint64_t /*mark*/) const { return period_.span.end_ms - wall_ms_; }

 private:
  const Period& period_;
  int64_t wall_ms_;
};

}  // namespace hotkv
