#pragma once

#include <algorithm>

#include "limiter/algorithms/algorithm.h"
#include "limiter/periods/marks.h"
#include "limiter/periods/periods.h"

namespace hotkv {

// A fixed window at a moment that its period covers. A key's state is a period's number, and its units under it.
class PeriodGauge {
 public:
  PeriodGauge(const Periods& periods, const Now& now) : periods_(periods), now_(now) {}

  // After a jump of the clock, the period may have earlier numbers too. The gauge has to be told a key's units there.
  bool has_earlier_numbers() const { return periods_.has_earlier_numbers(); }
  void set_earlier_units(int64_t units) { earlier_units_ = units; }
  bool IsOfPastNumber(const KeyState& state) const { return state.high() < period().number; }
  // Whether a charge of this age belongs to the period. After a small step back, "now" lies before it and still does.
  bool Reaches(int64_t age_ms) const { return age_ms <= std::max<int64_t>(0, now_.wall_ms() - period().span.start_ms); }

  static void Refresh(KeyState& /*state*/) {}
  int64_t Used(const KeyState& state) const { return SaturatingAdd(earlier_units_, OwnUnits(state)); }
  int64_t WaitUntilAtMost(const KeyState& state, int64_t /*units*/) const { return WaitUntilPassed(state.high()); }
  void Add(KeyState& state, int64_t units, const KeyLog& log, const MemoryMeter& /*memory*/) const {
    state = StateUsing(OwnUnits(state) + units);
    log.SetState(state);
  }
  void Refund(KeyState& state, int64_t units, int64_t age_ms, const KeyLog& log) const {
    if (!Reaches(age_ms)) return;
    state = StateUsing(OwnUnits(state) - std::min(OwnUnits(state), units));
    log.SetState(state);
  }

  static uint64_t MarkOf(const KeyState& state) { return state.high(); }
  bool HasPassed(uint64_t mark) const { return !periods_.IsCurrent(mark); }
  int64_t WaitUntilPassed(uint64_t /*mark*/) const { return period().span.end_ms - now_.wall_ms(); }

  Usage Export(const KeyState& state) const { return {.femtos = ToFemtos(Used(state))}; }
  KeyState Import(const Usage& usage) const { return StateUsing(Saturate(usage.femtos / kFemtosPerUnit)); }
  int64_t window_ms() const { return period().span.length_ms(); }

 private:
  const Period& period() const { return periods_.current(); }
  int64_t OwnUnits(const KeyState& state) const { return IsOfPastNumber(state) ? 0 : Saturate(state.low()); }
  KeyState StateUsing(int64_t units) const {
    return units == 0 ? KeyState() : KeyState(period().number, static_cast<uint64_t>(units));
  }

  const Periods& periods_;
  const Now& now_;
  int64_t earlier_units_ = 0;
};

// Its odometer is the number of the current period.
class FixedWindow {
 public:
  static constexpr AlgorithmFacts kFacts = {.name = "fixed_window", .synonyms = "fixed", .has_periods = true};

  static Odometer Start(const Policy& policy, Now now) {
    return {.period = {.number = 1, .span = PeriodHolding(policy, now.wall_ms())}};
  }
  FixedWindow(const Policy& /*policy*/, const Odometer& odometer) : periods_(odometer.period) {}
  Odometer odometer() const { return {.period = periods_.current()}; }

  // The periods have been advanced to this moment, which outlives the gauge.
  PeriodGauge At(const Policy& /*policy*/, const Drain* /*own*/, const Now& now) const { return {periods_, now}; }
  void Define(const Policy& old, const Policy& policy, Now now) { periods_.Define(old, policy, now); }
  static const Drain* drain() { return nullptr; }

  static bool CanHold(const KeyState& state) {
    const bool is_own = IsOwnMark(state.high()) && !IsFormerMark(state.high());
    return !state.has_log() && KeyState(is_own ? 0 : state.high(), state.low()).is_time_and_count();
  }
  static bool CanTake(const Step& /*step*/) { return false; }

  Periods& periods() { return periods_; }

 private:
  Periods periods_;
};

}  // namespace hotkv
