#include "limiter/algorithms/sliding_window.h"

#include <bit>
#include <vector>

namespace hotkv {
namespace {

// Beyond this many live charges, those in the same thousandth of the window merge.
constexpr size_t kExactCharges = 1000;

// For when memory is short: merges neighbouring charges until they leave a third of `room_bytes` free for the next
// ones. Merged units take the later time, so they come back late and never early.
[[gnu::noinline]] void Coarsen(KeyState& state, size_t room_bytes) {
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

}  // namespace

int64_t WindowGauge::WaitUntilAtMost(const KeyState& state, int64_t units) const {
  int64_t last_to_leave_ms = state.newest_ms();
  if (state.has_log() && units > 0) {
    int64_t used = state.charged_units();
    state.log().ForEach([&](Charge charge) {
      last_to_leave_ms = charge.time_ms;
      used -= charge.units;
      return used > units;
    });
  }
  return WaitUntilPassed(last_to_leave_ms);
}

void WindowGauge::Add(KeyState& state, int64_t units, const KeyLog& log, const MemoryMeter& memory) const {
  const size_t room_bytes = state.heap_bytes();
  const bool may_grow = memory.HasRoomForCharges();
  WindowCharge step = {.charge = {.time_ms = now_ms_, .units = units}};
  if (const int64_t newest_ms = state.newest_ms(); !HasPassed(newest_ms) && !state.empty()) {
    step.charge.time_ms = std::max(now_ms_, newest_ms);
    step.kept = state.charge_count();
    const bool has_no_room = step.kept == ChargeLog::kMaxCharges || (!may_grow && room_bytes == 0);
    // Merging by fixed cells, not by distance, keeps a chain of merges from dragging units ever later.
    const int64_t cell_ms = DivideRoundingUp<int64_t>(window_ms_, 1000);
    step.merge =
        newest_ms >= now_ms_ || has_no_room || (step.kept >= kExactCharges && newest_ms / cell_ms == now_ms_ / cell_ms);
  } else {
    state = KeyState();
  }
  state.AddCharge(step.charge, step.merge);
  if (may_grow || state.heap_bytes() <= room_bytes) return log.AddCharge(step);
  Coarsen(state, room_bytes);
  log.SetState(state);
}

void WindowGauge::Refund(KeyState& state, int64_t units, int64_t age_ms, const KeyLog& log) const {
  const int64_t latest_ms = now_ms_ - age_ms;
  const int64_t refunded = state.TakeBack(units, latest_ms);
  if (state.empty()) return log.SetState(state);
  if (refunded > 0) log.Refund({.units = refunded, .latest_ms = latest_ms});
}

}  // namespace hotkv
