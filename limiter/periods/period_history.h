// What a fixed window remembers of its past. It is stored with the limiter's definition.
#pragma once

#include <cstdint>
#include <vector>

#include "limiter/algorithms/calendar.h"
#include "limiter/periods/own_history.h"
#include "limiter/policy/plan.h"

namespace hotkv {

// Gives dates to some numbers that are no longer charged under. Deadlines are in running time, and 0 once they pass.
struct PastPeriod {
  uint64_t first = 0;
  uint64_t last = 0;
  // The period in which their usage counts, which may be the current one.
  Span span{};
  // The period that the clock showed. It differs while a jump has moved them, and another could move them back.
  Span shown{};
  // In steady time.
  int64_t ended_us = 0;
  // A jump has cut it short or led into it, so that a later one may move it.
  int64_t movable_until_us = 0;
  // It stays even if KEEP does not cover it, since the clock may be wrong.
  int64_t spared_until_us = 0;

  bool operator==(const PastPeriod&) const = default;
};

// The limits with which the numbers below `before` ended, unless earlier ones cover them.
struct FormerLimits {
  uint64_t before = 0;
  int64_t limit = 0;
  std::vector<Plan> plans{};

  bool operator==(const FormerLimits&) const = default;
};

struct PeriodHistory {
  // False for a limiter from format 2 or from a dump, until it is first used. Each number then stands for one period,
  // back to `first_kept` or as far as KEEP goes.
  bool listed = false;
  int64_t first_kept = 0;

  // The clock as the limiter last saw it: its lead, and how far steady time was ahead of wall time.
  int64_t lead_us = 0;
  int64_t skew_us = 0;
  // The clock is doubted, so the current number takes its dates from the clock that is believed next.
  bool undated = false;
  // For the current number, as in a PastPeriod.
  int64_t movable_until_us = 0;
  // From this steady time on, what a jump has moved stays where it is, unless the clock returns.
  int64_t final_at_us = 0;
  // The lead before the latest jump of a minute or more. A clock that returns to it was wrong in between.
  int64_t left_lead_us = 0;

  // KEEP before it was lowered, which still holds until this running time.
  int64_t former_keep = 0;
  int64_t former_keep_until_us = 0;

  // Both by rising numbers. Usage under a number that is not listed is gone.
  std::vector<PastPeriod> past{};
  std::vector<FormerLimits> former_limits{};

  OwnHistory own{};

  bool operator==(const PeriodHistory&) const = default;
};

}  // namespace hotkv
