#include "limiter/keys/key_state.h"

#include <array>

namespace hotkv {

KeyState KeyState::FromCharges(std::span<const Charge> charges) {
  if (charges.empty()) return {};
  const Charge& newest = charges.back();
  if (charges.size() > 1) return {newest.time_ms, ChargeLog::From(charges)};
  return {static_cast<uint64_t>(newest.time_ms), static_cast<uint64_t>(newest.units)};
}

std::vector<Charge> KeyState::Charges() const {
  std::vector<Charge> charges;
  charges.reserve(charge_count());
  if (has_log()) {
    log()->ForEach([&charges](Charge charge) {
      charges.push_back(charge);
      return true;
    });
  } else if (low_ != 0) {
    charges.push_back({.time_ms = newest_ms(), .units = charged_units()});
  }
  return charges;
}

void KeyState::KeepNewest(size_t count) {
  if (count == 0) *this = KeyState();
  while (has_log() && log()->size() > count) log()->DropOldest();
}

void KeyState::AddCharge(Charge charge, bool merge) {
  if (has_log()) {
    ChargeLog::Owner owner(log());
    const int64_t gap_ms = charge.time_ms - newest_ms();
    high_ = 0;  // `owner` holds the log, should growing it throw.
    low_ = 0;
    if (merge) {
      ChargeLog::MergeIntoNewest(owner, gap_ms, charge.units);
    } else {
      ChargeLog::Append(owner, gap_ms, charge.units);
    }
    *this = KeyState(charge.time_ms, std::move(owner));
  } else if (merge || low_ == 0) {
    high_ = static_cast<uint64_t>(charge.time_ms);
    low_ += static_cast<uint64_t>(charge.units);
  } else {
    *this = FromCharges(std::array{Charge{.time_ms = newest_ms(), .units = charged_units()}, charge});
  }
}

}  // namespace hotkv
