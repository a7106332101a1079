#include "limiter/algorithms/drain.h"

namespace hotkv {

Drain::Drain(const Policy& policy, int64_t limit, Anchor anchor) : anchor_(anchor) {
  constexpr Uint128 kFastest = Rate::kMaxNanos;
  // speed = key_limit * per_unit / denominator, in two parts because the product may pass 128 bits.
  const auto key_limit = static_cast<uint64_t>(limit == 0 ? policy.limit : limit);
  const Uint128 per_unit = policy.rate ? policy.rate->nanos() : kFemtosPerUnit / 1000;
  const auto denominator = static_cast<uint64_t>(policy.rate ? policy.limit : policy.window_ms);
  const Uint128 quotient = per_unit / denominator;
  const Uint128 rest = per_unit % denominator * key_limit;
  const Uint128 whole = quotient > kFastest / key_limit ? kFastest : (quotient * key_limit) + (rest / denominator);
  const auto fraction = static_cast<uint64_t>(rest % denominator);
  if (whole >= kFastest) {
    speed_.whole = kFastest;
  } else {
    speed_ = {.whole = whole, .fraction = fraction, .denominator = fraction == 0 ? 1 : denominator};
  }
}

Drain Drain::Changed(const Policy& policy, int64_t limit, int64_t now_us) const {
  // A stored anchor may lie ahead of the clock. Moved back, it would show more than could have drained by its time.
  const Drain changed(policy, limit, {.time_us = std::max(now_us, anchor_.time_us), .femtos = At(now_us).femtos});
  // A new anchor drops the remainder, which repeating the same DEFINE should not do.
  return changed.speed_ == speed_ ? *this : changed;
}

Drain::Reading Drain::At(int64_t now_us) const {
  const Uint128 elapsed_us = static_cast<uint64_t>(std::max(now_us, anchor_.time_us) - anchor_.time_us);
  Reading reading = {.time_us = now_us, .femtos = anchor_.femtos + (elapsed_us * speed_.whole)};
  if (speed_.fraction != 0) {
    const Uint128 parts = elapsed_us * speed_.fraction;
    const Uint128 carried = parts / speed_.denominator;
    reading.femtos += carried;
    reading.remainder = static_cast<uint64_t>(parts - (carried * speed_.denominator));
  }
  return reading;
}

int64_t Drain::WaitMs(const Reading& from, Uint128 femtos) const {
  if (femtos == 0) return 0;
  // In parts of a femto, the wait is one division.
  Uint128 parts = 0;
  Uint128 parts_per_ms = 0;
  if (__builtin_mul_overflow(femtos, Uint128{speed_.denominator}, &parts) ||
      __builtin_mul_overflow(speed_.whole * 1000, Uint128{speed_.denominator}, &parts_per_ms) ||
      __builtin_add_overflow(parts_per_ms, Uint128{speed_.fraction} * 1000, &parts_per_ms)) {
    return SearchWaitMs(from, femtos);
  }
  return Saturate(DivideRoundingUp(parts - from.remainder, parts_per_ms));
}

// For numbers whose products pass 128 bits: bisects on the odometer's own formula.
int64_t Drain::SearchWaitMs(const Reading& from, Uint128 femtos) const {
  const Uint128 parts_per_ms = Uint128{speed_.fraction} * 1000;
  const Uint128 whole_per_ms = (speed_.whole * 1000) + (parts_per_ms / speed_.denominator);
  const Uint128 fraction_per_ms = parts_per_ms % speed_.denominator;
  const auto suffices = [&](int64_t wait_ms) {
    const Uint128 wait = static_cast<uint64_t>(wait_ms);
    Uint128 drained = 0;
    if (__builtin_mul_overflow(wait, whole_per_ms, &drained) || drained >= femtos) return true;
    return ((wait * fraction_per_ms) + from.remainder) / speed_.denominator >= femtos - drained;
  };
  int64_t too_short = 0;
  int64_t enough = kMaxInteger;
  while (enough - too_short > 1) {
    const int64_t middle = too_short + ((enough - too_short) / 2);
    (suffices(middle) ? enough : too_short) = middle;
  }
  return enough;
}

}  // namespace hotkv
