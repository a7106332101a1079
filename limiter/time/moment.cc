#include "limiter/time/moment.h"

#include <absl/time/civil_time.h>

#include <array>
#include <ctime>

#include "limiter/base/numbers.h"

namespace hotkv {

int64_t Moment::In(absl::TimeZone zone) const {
  if (!is_date) return ms;
  return absl::ToUnixMillis(absl::FromCivil(absl::ToCivilDay(absl::FromUnixMillis(ms), absl::UTCTimeZone()), zone));
}

Moment ParseMoment(std::string_view text) {
  const auto is_in_range = [](int64_t ms) { return ms >= kFirstMomentMs && ms <= kLastMomentMs; };
  const auto parse = [text](const char* format, Moment& moment) {
    absl::Time time;
    const bool parsed = absl::ParseTime(format, {text.data(), text.size()}, &time, nullptr);
    moment.ms = absl::ToUnixMillis(time);
    return parsed;
  };
  Moment moment;
  if (const std::optional<int64_t> number = ParseInteger(text)) {
    moment.ms = *number;
    if (*number >= kFirstMomentMs / 1000 && *number <= kLastMomentMs / 1000) {
      return {.fault = "looks like seconds: give Unix time in milliseconds"};
    }
  } else if (!parse(absl::RFC3339_full, moment)) {
    moment.is_date = parse("%Y-%m-%d", moment);
    if (!moment.is_date)
      return {.fault = "is not a moment: write 2031-01-17T09:30:00Z, 2031-01-17, or Unix milliseconds"};
  }
  return is_in_range(moment.ms) ? moment : Moment{.fault = "does not lie between the years 1990 and 9000"};
}

// Not absl::FormatTime: the Valkey module cannot free a string made by a shared library.
std::string FormatMoment(int64_t ms) {
  const std::tm parts = absl::ToTM(absl::FromUnixMillis(ms), absl::UTCTimeZone());
  std::array<char, 32> text{};
  const std::string seconds(text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%S", &parts));
  return seconds + (ms % 1000 != 0 ? "." + std::to_string(1000 + (ms % 1000)).substr(1) : "") + "Z";
}

}  // namespace hotkv
