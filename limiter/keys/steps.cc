#include "limiter/keys/steps.h"

#include <algorithm>

namespace hotkv {

bool MarkRaise::ApplyTo(KeyState& state, Copy /*copy*/) const {
  const Uint128 mark = state.mark() + ToFemtos(units);
  if (state.empty() || mark >> 127 != 0) return false;
  state = KeyState(mark);
  return true;
}

bool WindowCharge::ApplyTo(KeyState& state, Copy copy) const {
  const size_t found = std::min(kept, state.charge_count());
  if ((found < kept && copy == Copy::kExact) || (kept == 0 && merge)) return false;
  state.KeepNewest(found);
  if (found > 0) {
    const bool in_order = merge ? charge.time_ms >= state.newest_ms() : charge.time_ms > state.newest_ms();
    const bool has_room = merge || found < ChargeLog::kMaxCharges;
    if (!in_order || !has_room || charge.units > kMaxInteger - state.charged_units()) return false;
  }
  state.AddCharge(charge, merge);
  return true;
}

}  // namespace hotkv
