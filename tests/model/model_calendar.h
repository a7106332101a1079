// Fixed windows' periods, worked out without tzdata for the three zones that random policies use.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>

#include "tests/model/values.h"

namespace hotkv {

inline int64_t MidnightMs(std::chrono::sys_days day, const std::string& zone) {
  namespace chrono = std::chrono;
  int64_t offset_ms = 0;
  if (zone == "Asia/Kolkata") offset_ms = (5 * kHour) + (30 * kMinute);
  if (zone == "Europe/Berlin") {
    const chrono::year year = chrono::year_month_day(day).year();
    const bool summer = day > chrono::sys_days(year / chrono::March / chrono::Sunday[chrono::last]) &&
                        day <= chrono::sys_days(year / chrono::October / chrono::Sunday[chrono::last]);
    offset_ms = summer ? 2 * kHour : kHour;
  }
  return (day.time_since_epoch().count() * kDay) - offset_ms;
}

// The start and the end of the period that holds this moment.
inline std::pair<int64_t, int64_t> ModelPeriod(const Policy& policy, int64_t wall_ms) {
  namespace chrono = std::chrono;
  if (policy.calendar == CalendarUnit::kNone) {
    const int64_t number = wall_ms / policy.window_ms;
    return {number * policy.window_ms, (number + 1) * policy.window_ms};
  }
  const auto opens_a_period = [&policy](chrono::sys_days day) {
    if (policy.calendar == CalendarUnit::kWeek) return chrono::weekday(day) == chrono::Monday;
    if (policy.calendar == CalendarUnit::kYear && chrono::year_month_day(day).month() != chrono::January) return false;
    return policy.calendar == CalendarUnit::kDay || chrono::year_month_day(day).day() == chrono::day(1);
  };
  chrono::sys_days first(chrono::days((wall_ms / kDay) + 1));
  while (!opens_a_period(first) || MidnightMs(first, policy.time_zone) > wall_ms) first -= chrono::days(1);
  chrono::sys_days next = first + chrono::days(1);
  while (!opens_a_period(next)) next += chrono::days(1);
  return {MidnightMs(first, policy.time_zone), MidnightMs(next, policy.time_zone)};
}

}  // namespace hotkv
