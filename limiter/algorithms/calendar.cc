#include "limiter/algorithms/calendar.h"

#include <absl/strings/ascii.h>
#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <algorithm>
#include <optional>

#include "limiter/base/text.h"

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
  } else if (unit == CalendarUnit::kYear) {
    first = absl::CivilDay(absl::CivilYear(day));
    next = absl::CivilDay(absl::CivilYear(day) + 1);
  }
  return {.start_ms = StartMs(first, zone), .end_ms = StartMs(next, zone)};
}

// A period ends at a local midnight, so its distance from the nearest such end in UTC is the zone's offset.
absl::TimeZone ZoneAtEndOf(Span period, CalendarUnit unit) {
  const absl::TimeZone utc = absl::UTCTimeZone();
  const Span in_utc = CalendarPeriod(unit, absl::ToCivilDay(absl::FromUnixMillis(period.end_ms), utc), utc);
  const int64_t ahead_ms = in_utc.end_ms - period.end_ms;
  const int64_t behind_ms = period.end_ms - in_utc.start_ms;
  return absl::FixedTimeZone(static_cast<int>((ahead_ms < behind_ms ? ahead_ms : -behind_ms) / 1000));
}

}  // namespace

bool IsKnownTimeZone(const std::string& name) { return LoadZone(name).has_value(); }

std::optional<std::string> LostZoneWarning(std::string_view limiter_name, const Policy& policy) {
  if (IsKnownTimeZone(policy.time_zone)) return std::nullopt;
  return "limiter " + Quoted(limiter_name) + " has the time zone " + Quoted(policy.time_zone) +
         ", which tzdata on this host lacks. It goes on at its last known offset from UTC, and will miss changes of "
         "daylight saving time until RATELIMIT.DEFINE gives it a zone such as America/New_York";
}

absl::TimeZone ZoneOf(const Policy& policy, Span last_known) {
  const std::optional<absl::TimeZone> named = LoadZone(policy.time_zone);
  return named ? *named : ZoneAtEndOf(last_known, policy.calendar);
}

Span PeriodHolding(const Policy& policy, int64_t wall_ms, Span last_known) {
  if (policy.calendar == CalendarUnit::kNone) {
    const int64_t start_ms = wall_ms - (wall_ms % policy.window_ms);
    return {.start_ms = start_ms, .end_ms = start_ms + policy.window_ms};
  }
  const absl::TimeZone zone = ZoneOf(policy, last_known);
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixMillis(wall_ms), zone);
  const Span span = CalendarPeriod(policy.calendar, day, zone);
  // Where clocks go back across midnight, yesterday's date returns after today has begun.
  return wall_ms < span.end_ms ? span : CalendarPeriod(policy.calendar, day + 1, zone);
}

Span PeriodBefore(const Policy& policy, Span span, int64_t count) {
  for (; count > 0; --count) {
    span = policy.calendar == CalendarUnit::kNone ? Span{span.start_ms - policy.window_ms, span.start_ms}
                                                  : PeriodHolding(policy, span.start_ms - 1, span);
  }
  return span;
}

}  // namespace hotkv
