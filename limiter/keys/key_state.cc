#include "limiter/keys/key_state.h"

#include <algorithm>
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
    log().ForEach([&charges](Charge charge) {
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
  while (has_log() && log().size() > count) owned_log()->DropOldest();
}

int64_t KeyState::TakeBack(int64_t units, int64_t latest_ms) {
  const int64_t before = charged_units();
  if (has_log()) {
    high_ = static_cast<uint64_t>(owned_log()->TakeBack(units, latest_ms, newest_ms())) | kOwnsLog;
  } else if (newest_ms() <= latest_ms) {
    low_ -= static_cast<uint64_t>(std::min(units, before));
  }
  const int64_t left = charged_units();
  if (left == 0) *this = KeyState();
  return before - left;
}

void KeyState::AddCharge(Charge charge, bool merge) {
  if (has_log()) {
    ChargeLog::Owner owner(owned_log());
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
