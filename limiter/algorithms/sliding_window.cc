#include "limiter/algorithms/sliding_window.h"

#include <bit>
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

WindowStep WindowGauge::Add(KeyState& state, int64_t units, bool must_merge) const {
  WindowStep step = {.charge = {.time_ms = now_ms_, .units = units}};
  if (const int64_t newest_ms = state.newest_ms(); !HasPassed(newest_ms) && !state.empty()) {
    step.charge.time_ms = std::max(now_ms_, newest_ms);
    step.kept = state.charge_count();
    // Merging by fixed cells, not by distance, keeps a chain of merges from dragging units ever later.
    const int64_t cell_ms = DivideRoundingUp<int64_t>(window_ms_, 1000);
    step.merge = must_merge || newest_ms >= now_ms_ || step.kept == ChargeLog::kMaxCharges ||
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

void Coarsen(KeyState& state, size_t room_bytes) {
  std::vector<Charge> charges = state.Charges();
  const int64_t mean_gap_ms = (charges.back().time_ms - charges.front().time_ms) / std::ssize(charges);
  // Cells of 2^shift ms nest, so however often a charge is merged, it stays within the widest cell that was needed.
  for (auto shift = std::bit_width(static_cast<uint64_t>(mean_gap_ms));
       charges.size() > 1 && !ChargeLog::LeavesAThirdFree(charges, room_bytes); ++shift) {
    size_t last = 0;
    for (const Charge charge : std::span(charges).subspan(1)) {
      const bool same_cell = charge.time_ms >> shift == charges[last].time_ms >> shift;
      const int64_t units = charge.units + (same_cell ? charges[last].units : 0);
      charges[same_cell ? last : ++last] = {.time_ms = charge.time_ms, .units = units};
    }
    charges.resize(last + 1);
  }
  state = KeyState(charges.back().time_ms, ChargeLog::From(charges, room_bytes));
}

}  // namespace hotkv
