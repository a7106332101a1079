#include "limiter/periods/own_history.h"

#include <algorithm>
#include <cstdlib>

#include "limiter/periods/marks.h"
#include "limiter/time/wall_clock.h"

namespace hotkv {

void OwnHistory::TakeJump(const Jump& jump, const Now& now) {
  const int64_t jump_us = now.jumps.lead_us - jump.lead_before_us;
  const int64_t before_ms = (now.running_us() + jump.lead_before_us) / 1000;
  const bool is_doubted = now.jumps.doubted_us != 0;
  const auto is_undone = [&](const Correction& step) {
    const int64_t miss_us = now.jumps.lead_us - step.left_lead_us;
    if (now.running_us() >= step.undone_until_us || miss_us <= -kClockLeewayUs) return false;
    return miss_us < kClockLeewayUs || (now.steady_us < step.final_at_us && before_ms < step.left_ms);
  };
  if (std::abs(jump_us) < kClockLeewayUs) {
    if (jump_us < 0) floor_ms = std::max(floor_ms, before_ms);
  } else if (const auto undone = std::ranges::find_if(corrections, is_undone);
             jump_us > 0 && undone != corrections.end()) {
    const int64_t first_wrong = undone->clock;
    corrections.erase(undone, corrections.end());
    Correct({StartClock(now), first_wrong, now.wall_ms()});
  } else if (jump.was_doubted && !is_doubted) {
    Correct({StartClock(now), doubted_clock, now.wall_ms()});
  } else if (jump_us < 0) {
    StartClock(now);
    Correct({clock, clock, now.wall_ms(), jump.lead_before_us, before_ms, now.running_us() + kGraceUs,
             jump.returns ? 0 : now.steady_us + kGraceUs});
  }
  if (is_doubted && !jump.was_doubted) doubted_clock = StartClock(now);
}

void OwnHistory::TakeCalendar(const Now& now) {
  calendar_clock = StartClock(now);
  calendar_since_ms = now.wall_ms();
  limits.clear();
}

void OwnHistory::NoteLimits(const Policy& old, const Now& now) {
  if (limits.size() >= kMostLimits) limits.erase(limits.begin());
  limits.push_back({clock, std::max(now.wall_ms(), floor_ms), old.limit, old.plans});
}

int64_t OwnHistory::Corrected(int64_t of_clock, int64_t ms) const {
  for (const Correction& step : corrections) {
    if (of_clock < step.clock && (of_clock >= step.first_wrong || ms > step.to_ms)) ms = step.to_ms;
  }
  return ms;
}

const DatedLimits* OwnHistory::LimitsAt(int64_t end_ms) const {
  const auto found = std::ranges::find_if(
      limits, [&](const DatedLimits& former) { return Corrected(former.clock, former.until_ms) >= end_ms; });
  return found != limits.end() ? &*found : nullptr;
}

int64_t OwnHistory::StartClock(const Now& now) {
  clock_since_ms = now.wall_ms();
  return clock = std::min(clock + 1, kLastClock);
}

void OwnHistory::Correct(const Correction& correction) {
  if (corrections.size() >= kMostCorrections) corrections.erase(corrections.begin());
  corrections.push_back(correction);
  floor_ms = 0;
}

}  // namespace hotkv
