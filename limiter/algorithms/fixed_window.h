#pragma once

#include <algorithm>

#include "limiter/algorithms/algorithm.h"
#include "limiter/algorithms/calendar.h"

namespace hotkv {

// A fixed window at a moment that its period covers. A key's state is a period's number, and its units in that period.
class PeriodGauge {
 public:
  PeriodGauge(const Period& period, int64_t wall_ms) : period_(period), wall_ms_(wall_ms) {}

  static void Refresh(KeyState& /*state*/) {}
  int64_t Used(const KeyState& state) const { return HasPassed(state.high()) ? 0 : Saturate(state.low()); }
  int64_t WaitUntilAtMost(const KeyState& state, int64_t /*units*/) const { return WaitUntilPassed(state.high()); }
  void Add(KeyState& state, int64_t units, const KeyLog& log, const MemoryMeter& /*memory*/) const {
    state = StateUsing(Used(state) + units);
    log.SetState(state);
  }
  void Refund(KeyState& state, int64_t units, int64_t age_ms, const KeyLog& log) const {
    // After a small step back the clock stands before the period, and "now" still belongs to it.
    if (age_ms > std::max<int64_t>(0, wall_ms_ - period_.span.start_ms)) return;
    state = StateUsing(Used(state) - std::min(Used(state), units));
    log.SetState(state);
  }

  static uint64_t MarkOf(const KeyState& state) { return state.high(); }
  bool HasPassed(uint64_t mark) const { return mark < period_.number; }
  int64_t WaitUntilPassed(uint64_t /*mark*/) const { return period_.span.end_ms - wall_ms_; }

  Usage Export(const KeyState& state) const { return {.femtos = ToFemtos(Used(state))}; }
  KeyState Import(const Usage& usage) const { return StateUsing(Saturate(usage.femtos / kFemtosPerUnit)); }
  int64_t window_ms() const { return period_.span.end_ms - period_.span.start_ms; }

 private:
  KeyState StateUsing(int64_t units) const {
    return units == 0 ? KeyState() : KeyState(period_.number, static_cast<uint64_t>(units));
  }

  const Period& period_;
  int64_t wall_ms_;
};

// Its odometer is the number of the current period.
class FixedWindow {
 public:
  static constexpr AlgorithmFacts kFacts = {.name = "fixed_window", .synonyms = "fixed", .has_periods = true};

  static Odometer Start(const Policy& policy, Now now) {
    return {.period = {.number = 1, .span = PeriodHolding(policy, now.wall_ms())}};
  }
  FixedWindow(const Policy& /*policy*/, const Odometer& odometer)
      : period_(odometer.period), first_kept_(odometer.first_kept) {}
  Odometer odometer() const { return {.period = period_, .first_kept = first_kept_}; }

  bool Advance(const Policy& policy, Now now) {
    if (period_.span.Covers(now.wall_ms())) return false;
    MoveTo(policy, now.wall_ms());
    return true;
  }
  PeriodGauge At(const Policy& /*policy*/, const Drain* /*own*/, Now now) const { return {period_, now.wall_ms()}; }
  void Define(const Policy& old, const Policy& policy, Now now) {
    if (policy.window_ms != old.window_ms || policy.calendar != old.calendar || policy.time_zone != old.time_zone) {
      period_.span = PeriodHolding(policy, now.wall_ms());
    }
    first_kept_ = policy.keep > 0 ? static_cast<int64_t>(KeptPeriods::Of(odometer(), old.keep.value_or(0)).first) : 0;
  }
  static const Drain* drain() { return nullptr; }

  static bool CanHold(const KeyState& state) { return !state.has_log() && state.is_time_and_count(); }
  static bool CanTake(const Step& /*step*/) { return false; }

 private:
  // Periods that were missed are counted too, until all that were kept lie too far back.
  [[gnu::noinline]] void MoveTo(const Policy& policy, int64_t wall_ms) {
    for (int64_t left = policy.keep.value_or(0); left > 0 && wall_ms >= period_.span.end_ms; --left) {
      period_ = {period_.number + 1, PeriodHolding(policy, period_.span.end_ms, period_.span)};
    }
    if (wall_ms >= period_.span.end_ms) ++period_.number;
    period_.span = PeriodHolding(policy, wall_ms, period_.span);
  }

  Period period_;
  int64_t first_kept_;
};

}  // namespace hotkv
