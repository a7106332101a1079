#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/policy.h"

namespace hotkv {

// From start_ms up to, but without, end_ms, in Unix time.
struct Span {
  int64_t start_ms = 0;
  int64_t end_ms = 0;

  bool operator==(const Span&) const = default;
};

// True for the empty name, which is UTC, and for the IANA names in the system's tzdata.
bool IsKnownTimeZone(const std::string& name);

// For a stored policy whose zone this host's tzdata lacks: a warning that says so, and what to do. Otherwise empty.
std::optional<std::string> LostZoneWarning(std::string_view limiter_name, const Policy& policy);

// The period of a fixed window that holds this moment. A zone is read from tzdata once, when it is first named. If
// tzdata lacks it, the offset from UTC stays what it was at the end of `last_known`, an earlier period of this policy.
Span PeriodHolding(const Policy& policy, int64_t wall_ms, Span last_known = {});

}  // namespace hotkv
