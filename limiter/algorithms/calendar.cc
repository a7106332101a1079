#include "limiter/algorithms/calendar.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>
#include <optional>

namespace hotkv {
namespace {

std::optional<absl::TimeZone> LoadZone(const std::string& name) {
  if (name.empty()) return absl::UTCTimeZone();
  // The library would also take a path to any file, and "localtime", which differs from host to host.
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '/' || c == '_' || c == '-' || c == '+';
  };
  if (name.size() > 64 || !absl::ascii_isupper(static_cast<unsigned char>(name.front())) ||
      !std::ranges::all_of(name, is_plain)) {
    return std::nullopt;
  }
  absl::TimeZone zone;
  if (!absl::LoadTimeZone(name, &zone)) return std::nullopt;
  return zone;
}

// Where midnight is skipped this is the moment of the jump, and where it repeats, the first of the two.
int64_t StartMs(absl::CivilDay day, absl::TimeZone zone) { return absl::ToUnixMillis(absl::FromCivil(day, zone)); }

Span CalendarPeriod(CalendarUnit unit, absl::CivilDay day, absl::TimeZone zone) {
  absl::CivilDay first = day;
  absl::CivilDay next = day + 1;
  if (unit == CalendarUnit::kWeek) {
    first = absl::PrevWeekday(day + 1, absl::Weekday::monday);
    next = first + 7;
  } else if (unit == CalendarUnit::kMonth) {
    first = absl::CivilDay(absl::CivilMonth(day));
    next = absl::CivilDay(absl::CivilMonth(day) + 1);
  }
  return {.start_ms = StartMs(first, zone), .end_ms = StartMs(next, zone)};
}

}  // namespace

bool IsKnownTimeZone(const std::string& name) { return LoadZone(name).has_value(); }

Span PeriodHolding(const Policy& policy, int64_t wall_ms) {
  if (policy.calendar == CalendarUnit::kNone) {
    const int64_t start_ms = wall_ms - (wall_ms % policy.window_ms);
    return {.start_ms = start_ms, .end_ms = start_ms + policy.window_ms};
  }
  const absl::TimeZone zone = LoadZone(policy.time_zone).value();
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixMillis(wall_ms), zone);
  const Span span = CalendarPeriod(policy.calendar, day, zone);
  // Where clocks go back across midnight, yesterday's date returns after today has begun.
  return wall_ms < span.end_ms ? span : CalendarPeriod(policy.calendar, day + 1, zone);
}

}  // namespace hotkv
