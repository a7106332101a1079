// Points in time as people and billing systems write them.
#pragma once

#include <absl/time/time.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace hotkv {

// From the start of 1990 to the end of 9000.
inline constexpr int64_t kFirstMomentMs = 631'152'000'000;
inline constexpr int64_t kLastMomentMs = 221'876'927'999'999;
// West of Greenwich no anchor is earlier than the first moment, and east of it a date alone is up to a day so.
inline constexpr int64_t kFirstAnchorMs = kFirstMomentMs - 86'400'000;

struct Moment {
  // A date alone is midnight in this zone.
  int64_t In(absl::TimeZone zone) const;

  // Unix time. Of a date alone, that is its midnight in UTC.
  int64_t ms = 0;
  bool is_date = false;
  // Why the text is not a moment, as the rest of a sentence about it; empty if it is one.
  std::string_view fault{};
};

// Reads RFC 3339, a date alone, or Unix milliseconds.
Moment ParseMoment(std::string_view text);

// RFC 3339 in UTC.
std::string FormatMoment(int64_t ms);

}  // namespace hotkv
