#pragma once

#include <cstdint>
#include <string>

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

// The period of a fixed window that holds this moment. A zone is read from tzdata once, when it is first named.
Span PeriodHolding(const Policy& policy, int64_t wall_ms);

}  // namespace hotkv
