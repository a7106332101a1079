// A limiter has an odometer that only rises, and each key a mark on it. A key is idle once the odometer has passed its
// mark. This is how an odometer is stored, whatever the algorithm.
#pragma once

#include <algorithm>
#include <cstdint>

#include <map>
#include "limiter/algorithms/calendar.h"
#include "limiter/numbers.h"

namespace hotkv {

// What an odometer showed at one moment.
struct Anchor {
  int64_t time_us = 0;
  Uint128 femtos = 0;

  bool operator==(const Anchor&) const = default;
};

// The number only rises. Usage that moves to another span keeps it.
struct Period {
  uint64_t number = 0;
  Span span{};

  bool operator==(const Period&) const = default;
};

// An algorithm uses the parts that suit it, and leaves the others zero.
struct Odometer {
  // These change only with the policy.
  Anchor anchor{};
  int64_t floor_ms = 0;
  // This one also changes as time passes.
  Period period{};
  // With the policy again: no period with a lower number is kept, so that raising KEEP revives none.
  int64_t first_kept = 0;
};

// The numbers of the closed periods that are kept: from `first` up to, but without, `current`.
struct KeptPeriods {
  uint64_t first = 0;
  uint64_t current = 0;

  static KeptPeriods Of(const Odometer& odometer, int64_t keep) {
    const auto current = static_cast<int64_t>(odometer.period.number);
    return {static_cast<uint64_t>(std::max(odometer.first_kept, current - keep)), odometer.period.number};
  }
  bool Contains(uint64_t number) const { return number >= first && number < current; }
  bool ContainsAnyOf(const std::map<uint64_t, int64_t>& by_number) const {
    const auto found = by_number.lower_bound(first);
    return found != by_number.end() && found->first < current;
  }
};

}  // namespace hotkv
