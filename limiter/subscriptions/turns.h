#pragma once

#include <absl/time/civil_time.h>
#include <absl/time/time.h>

#include <cstdint>
#include <optional>

#include "limiter/algorithms/calendar.h"

namespace hotkv {

// The moments at which periods turn, numbered from the anchor. Each is counted from the anchor itself, so a month that
// is too short shifts no later one.
class Turns {
 public:
  // Without an anchor they are the limiter's own. `last_known` is as for PeriodHolding.
  Turns(const Policy& policy, std::optional<int64_t> anchor_ms, Span last_known);

  int64_t At(int64_t number) const;
  // The number of the last turn up to this moment.
  int64_t Before(int64_t ms) const;
  // The number of the turn that was at this moment, even if a change of tzdata has shifted it since.
  int64_t Nearest(int64_t ms) const;

 private:
  CalendarUnit unit_;
  int64_t window_ms_;
  std::optional<int64_t> anchor_ms_;
  absl::TimeZone zone_;
  // The anchor in that zone. The default is a Monday, and the first of a year.
  absl::CivilSecond local_{2001, 1, 1};
};

// No period of the policy is longer, unless an ANCHOR has drawn it out.
int64_t LongestPeriodMs(const Policy& policy);

}  // namespace hotkv
