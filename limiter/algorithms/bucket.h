// The token bucket and the leaky bucket, which are one meter read from opposite ends.
#pragma once

#include <algorithm>
#include <cstdint>

#include "limiter/keys/key_state.h"
#include "limiter/numbers.h"
#include "limiter/policy.h"

namespace hotkv {

// Buckets count in 1e-15 of a unit.
inline constexpr uint64_t kFemtosPerUnit = 1'000'000'000'000'000;
inline constexpr Uint128 kMaxFemtos = Uint128{kMaxInteger} * kFemtosPerUnit;

// What an odometer showed at one moment.
struct Anchor {
  int64_t time_us = 0;
  Uint128 femtos = 0;

  bool operator==(const Anchor&) const = default;
};

// An odometer of all that has drained from a bucket. It is always computed from its anchor, so that rounding never
// accumulates. At the fastest rate it lasts 5,000 years.
class Drain {
 public:
  struct Reading {
    int64_t time_us = 0;
    Uint128 femtos = 0;
    // The part of a femto that was rounded away, over the rate's denominator.
    uint64_t remainder = 0;
  };

  Drain() = default;
  // The drain of a key with this limit: the policy's rate, times limit / policy.limit. A limit of 0 scales nothing.
  Drain(const Policy& policy, int64_t limit, Anchor anchor);

  // Goes on from this one's reading at `now_us`, at the rate of another policy or limit.
  Drain Changed(const Policy& policy, int64_t limit, int64_t now_us) const;

  Reading At(int64_t now_us) const;
  // The shortest wait in whole milliseconds after which `femtos` more have drained.
  int64_t WaitMs(const Reading& from, Uint128 femtos) const;

  const Anchor& anchor() const { return anchor_; }

 private:
  // Femtos per microsecond: whole + fraction / denominator.
  struct Speed {
    Uint128 whole = 1;
    uint64_t fraction = 0;
    uint64_t denominator = 1;

    bool operator==(const Speed&) const = default;
  };

  [[gnu::noinline]] int64_t SearchWaitMs(const Reading& from, Uint128 femtos) const;

  Speed speed_;
  Anchor anchor_;
};

// A bucket at one moment. A key's state is the mark that the odometer must reach for the key to be idle.
class BucketGauge {
 public:
  BucketGauge(const Drain& drain, const Drain::Reading& reading) : drain_(drain), reading_(reading) {}

  Uint128 UsedFemtos(const KeyState& state) const { return std::max(state.mark(), reading_.femtos) - reading_.femtos; }
  KeyState StateUsing(Uint128 femtos) const { return femtos == 0 ? KeyState() : KeyState(reading_.femtos + femtos); }

  int64_t Used(const KeyState& state) const {
    const Uint128 femtos = UsedFemtos(state);
    // In 64 bits, which hold 18,000 units, the division compiles to a multiplication.
    if (femtos >> 64 == 0) return static_cast<int64_t>(DivideRoundingUp(static_cast<uint64_t>(femtos), kFemtosPerUnit));
    return Saturate(DivideRoundingUp<Uint128>(femtos, kFemtosPerUnit));
  }
  int64_t WaitUntilAtMost(const KeyState& state, int64_t units) const {
    return drain_.WaitMs(reading_, UsedFemtos(state) - ToFemtos(units));
  }
  void Add(KeyState& state, int64_t units) const { state = StateUsing(UsedFemtos(state) + ToFemtos(units)); }
  void Refund(KeyState& state, int64_t units, int64_t /*age_ms*/) const {
    state = StateUsing(UsedFemtos(state) - std::min(UsedFemtos(state), ToFemtos(units)));
  }

  static Uint128 MarkOf(const KeyState& state) { return state.mark(); }
  bool HasPassed(Uint128 mark) const { return mark <= reading_.femtos; }
  int64_t WaitUntilPassed(Uint128 mark) const { return drain_.WaitMs(reading_, mark - reading_.femtos); }

 private:
  static Uint128 ToFemtos(int64_t units) { return Uint128{static_cast<uint64_t>(units)} * kFemtosPerUnit; }

  const Drain& drain_;
  Drain::Reading reading_;
};

}  // namespace hotkv
