#pragma once

#include <absl/time/time.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/policy/policy.h"

namespace hotkv {

// From start_ms up to, but without, end_ms, in Unix time.
struct Span {
  int64_t start_ms = 0;
  int64_t end_ms = 0;

  int64_t length_ms() const { return end_ms - start_ms; }
  int64_t middle_ms() const { return start_ms + (length_ms() / 2); }
  bool Holds(int64_t wall_ms) const { return wall_ms >= start_ms && wall_ms < end_ms; }
  // False if the wall clock has left the span: past its end, or before its start by more than a small step back.
  // A step is small up to an hour, or up to the span's own length if that is less.
  bool Covers(int64_t wall_ms) const {
    constexpr int64_t kHourMs = 3'600'000;
    return wall_ms < end_ms && wall_ms >= start_ms - std::min(kHourMs, length_ms());
  }

  bool operator==(const Span&) const = default;
};

// True for the empty name, which is UTC, and for the IANA names in the system's tzdata.
bool IsKnownTimeZone(const std::string& name);

// For a stored policy whose zone this host's tzdata lacks: a warning that says so, and what to do. Otherwise empty.
std::optional<std::string> LostZoneWarning(std::string_view limiter_name, const Policy& policy);

// A zone is read from tzdata once, when it is first named. If tzdata lacks it, the offset from UTC stays what it was at
// the end of `last_known`, a period of this policy.
absl::TimeZone ZoneOf(const Policy& policy, Span last_known);

// The period of a fixed window that holds this moment.
[[gnu::noinline]] Span PeriodHolding(const Policy& policy, int64_t wall_ms, Span last_known = {});

// The period that lies `count` periods before this one.
Span PeriodBefore(const Policy& policy, Span span, int64_t count);

}  // namespace hotkv
