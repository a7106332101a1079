#include "limiter/algorithms/sliding_window.h"

#include <vector>

namespace hotkv {
namespace {

// Beyond this many live charges, those in the same thousandth of the window merge.
constexpr size_t kExactCharges = 1000;

}  // namespace

bool WindowStep::Follows(const KeyState& state) const {
  if (kept == 0) return !merge;
  return kept == state.charge_count() && state.charged_units() >= 0 &&
         charge.units <= kMaxInteger - state.charged_units() &&
         (merge ? charge.time_ms >= state.newest_ms()
                : charge.time_ms > state.newest_ms() && kept < ChargeLog::kMaxCharges);
}

int64_t WindowGauge::WaitUntilAtMost(const KeyState& state, int64_t units) const {
  int64_t last_to_leave_ms = state.newest_ms();
  if (state.has_log() && units > 0) {
    int64_t used = state.charged_units();
    state.log()->ForEach([&](Charge charge) {
      last_to_leave_ms = charge.time_ms;
      used -= charge.units;
      return used > units;
    });
  }
  return WaitUntilPassed(last_to_leave_ms);
}

WindowStep WindowGauge::Add(KeyState& state, int64_t units) const {
  WindowStep step = {.charge = {.time_ms = now_ms_, .units = units}};
  if (const int64_t newest_ms = state.newest_ms(); !HasPassed(newest_ms) && !state.empty()) {
    step.charge.time_ms = std::max(now_ms_, newest_ms);
    step.kept = state.charge_count();
    // Merging by fixed cells, not by distance, keeps a chain of merges from dragging units ever later.
    const int64_t cell_ms = DivideRoundingUp<int64_t>(window_ms_, 1000);
    step.merge = newest_ms >= now_ms_ || step.kept == ChargeLog::kMaxCharges ||
                 (step.kept >= kExactCharges && newest_ms / cell_ms == now_ms_ / cell_ms);
  }
  step.ApplyTo(state);
  return step;
}

void WindowGauge::Refund(KeyState& state, int64_t units, int64_t age_ms) const {
  std::vector<Charge> charges = state.Charges();
  for (auto charge = charges.rbegin(); charge != charges.rend() && units > 0; ++charge) {
    if (now_ms_ - charge->time_ms < age_ms) continue;
    const int64_t refunded = std::min(units, charge->units);
    charge->units -= refunded;
    units -= refunded;
  }
  std::erase_if(charges, [](Charge charge) { return charge.units == 0; });
  state = KeyState::FromCharges(charges);
}

}  // namespace hotkv
