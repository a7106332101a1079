#include "limiter/subscriptions/turns.h"

#include <algorithm>
#include <array>

#include "limiter/base/duration.h"

namespace hotkv {
namespace {

// No change of a zone's rules shifts a turn by more.
constexpr int64_t kZoneShiftMs = 180 * kMinuteMs;

int64_t DivideRoundingDown(int64_t dividend, int64_t divisor) {
  return (dividend / divisor) - (dividend % divisor < 0 ? 1 : 0);
}

bool CountsMonths(CalendarUnit unit) { return unit == CalendarUnit::kMonth || unit == CalendarUnit::kYear; }

// In days, or else in months.
int64_t StepOf(CalendarUnit unit) { return std::array{0, 1, 7, 1, 12}.at(static_cast<size_t>(unit)); }

}  // namespace

Turns::Turns(const Policy& policy, std::optional<int64_t> anchor_ms, Span last_known)
    : unit_(policy.calendar), window_ms_(policy.window_ms), anchor_ms_(anchor_ms), zone_(ZoneOf(policy, last_known)) {
  if (anchor_ms) local_ = absl::ToCivilSecond(absl::FromUnixMillis(*anchor_ms), zone_);
}

int64_t Turns::At(int64_t number) const {
  if (unit_ == CalendarUnit::kNone || (number == 0 && anchor_ms_))
    return anchor_ms_.value_or(0) + (number * window_ms_);
  const absl::CivilDay first(local_);
  absl::CivilDay day = first + (number * StepOf(unit_));
  if (CountsMonths(unit_)) {
    const absl::CivilMonth month = absl::CivilMonth(local_) + (number * StepOf(unit_));
    day = std::min(absl::CivilDay(month) + (first.day() - 1), absl::CivilDay(month + 1) - 1);
  }
  const absl::TimeZone::TimeInfo turn = zone_.At(absl::CivilSecond(day) + (local_ - absl::CivilSecond(first)));
  if (turn.kind == absl::TimeZone::TimeInfo::SKIPPED) return absl::ToUnixMillis(turn.trans);
  return absl::ToUnixMillis(turn.pre) + (anchor_ms_.value_or(0) % kSecondMs);
}

int64_t Turns::Before(int64_t ms) const {
  if (unit_ == CalendarUnit::kNone) return DivideRoundingDown(ms - anchor_ms_.value_or(0), window_ms_);
  const absl::CivilDay day = absl::ToCivilDay(absl::FromUnixMillis(ms), zone_);
  const int64_t distance =
      CountsMonths(unit_) ? absl::CivilMonth(day) - absl::CivilMonth(local_) : day - absl::CivilDay(local_);
  // Where clocks go back across midnight, yesterday's date returns after today has begun.
  int64_t number = DivideRoundingDown(distance + 1, StepOf(unit_));
  if (CountsMonths(unit_) && absl::CivilMonth(day + 1) == absl::CivilMonth(day)) {
    number = DivideRoundingDown(distance, StepOf(unit_));
  }
  while (At(number) > ms) --number;
  return number;
}

int64_t Turns::Nearest(int64_t ms) const { return Before(unit_ == CalendarUnit::kNone ? ms : ms + kZoneShiftMs); }

int64_t LongestPeriodMs(const Policy& policy) {
  if (policy.calendar == CalendarUnit::kNone) return policy.window_ms;
  const int64_t days = std::array{0, 1, 7, 31, 366}.at(static_cast<size_t>(policy.calendar));
  return (days * 1440 * kMinuteMs) + kZoneShiftMs;
}

}  // namespace hotkv
