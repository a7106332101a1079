// The parts of a limiter that are stored beside its keys.
#pragma once

#include <cstdint>
#include <string>

#include "limiter/algorithms/odometer.h"
#include "limiter/policy.h"

namespace hotkv {

// Never reused, so what a dropped limiter left behind cannot reach a new one of the same name. The first is 1.
using LimiterId = uint64_t;

// What seldom changes.
struct Definition {
  std::string name;
  Policy policy;
  // These two are parts of the Odometer.
  Anchor anchor{};
  int64_t floor_ms = 0;
  // The config file owns this limiter.
  bool declared = false;
  // For IdHash, and above 0 once the limiter has kept one. Unlike the seed of its tables, every copy has the same.
  int64_t id_seed = 0;

  bool operator==(const Definition&) const = default;
};

// Sums of units, each stopping at 2^63-1.
struct Totals {
  int64_t allowed = 0;
  int64_t denied = 0;
  // By ADJUST and SETTLE, and by a hold that shrinks.
  int64_t charged = 0;
  int64_t refunded = 0;

  bool operator==(const Totals&) const = default;
};

// What traffic and time change.
struct Tally {
  Totals totals{};
  Period period{};

  bool operator==(const Tally&) const = default;
};

// One key's own limit. In a bucket the key also has its own odometer.
struct OverrideRecord {
  int64_t limit = 0;
  Anchor anchor{};

  bool operator==(const OverrideRecord&) const = default;
};

}  // namespace hotkv
