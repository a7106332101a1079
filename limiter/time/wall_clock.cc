#include "limiter/time/wall_clock.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace hotkv {
namespace {

constexpr int64_t kLongestDowntimeUs = 731 * kGraceUs;

bool WasNeverSet(int64_t wall_us) { return wall_us < kFirstUsualMs * 1000; }

bool CanBeTrue(const Now& now, int64_t system_wall_us) {
  if (WasNeverSet(now.wall_us) || WasNeverSet(system_wall_us)) return WasNeverSet(now.wall_us);
  const int64_t lead_us = system_wall_us - now.running_us();
  return lead_us >= now.jumps.lowest_lead_us - kClockLeewayUs &&
         lead_us <= now.jumps.highest_lead_us + kLongestDowntimeUs;
}

void JumpTo(Now& now, int64_t wall_us) {
  now.jumps.lead_us = wall_us - now.running_us();
  now.jumps.highest_lead_us = std::max(now.jumps.highest_lead_us, now.jumps.lead_us);
  now.wall_us = wall_us;
}

void Believe(Now& now, int64_t system_wall_us) {
  // A clock that is back where it should be has made no jump.
  if (std::abs(system_wall_us - now.wall_us) >= kLeastJumpUs) JumpTo(now, system_wall_us);
  now.wall_us = system_wall_us;
  now.jumps.doubted_us = 0;
  now.jumps.doubts_downtime = false;
  now.jumps.settles_at_us = now.running_us() + kGraceUs;
}

void Doubt(Now& now, int64_t system_wall_us) {
  now.jumps.doubted_us = system_wall_us - now.wall_us;
  now.jumps.settles_at_us = now.running_us() + kGraceUs;
}

void Settle(Now& now) {
  ClockJumps& jumps = now.jumps;
  const int64_t system_wall_us = now.wall_us + jumps.doubted_us;
  jumps.lowest_lead_us = jumps.highest_lead_us = jumps.lead_us;
  jumps.settles_at_us = 0;
  if (jumps.doubted_us == 0 || WasNeverSet(system_wall_us)) return;
  if (jumps.doubts_downtime) now.steady_us += std::max<int64_t>(0, jumps.doubted_us);
  Believe(now, system_wall_us);
  jumps.lowest_lead_us = std::min(jumps.lowest_lead_us, jumps.lead_us);
}

// A clock that went back before the stop may have been the wrong one, and its return is no downtime.
int64_t MeasureDowntime(const Now& saved, int64_t system_wall_us) {
  const int64_t since_saved_us = system_wall_us - saved.wall_us;
  const int64_t since_highest_us = system_wall_us - saved.running_us() - saved.jumps.highest_lead_us;
  const int64_t downtime_us = since_highest_us > -kClockLeewayUs ? since_highest_us : since_saved_us;
  return downtime_us <= kLongestDowntimeUs ? std::max<int64_t>(0, downtime_us) : 0;
}

// Rounded, in the largest unit of which it has two.
std::string Roughly(int64_t length_us) {
  constexpr auto kUnits = std::to_array<std::pair<int64_t, std::string_view>>(
      {{31'557'600, " years"}, {86'400, " days"}, {3600, " hours"}, {60, " minutes"}});
  const int64_t seconds = std::abs(length_us) / 1'000'000;
  for (const auto& [unit, name] : kUnits) {
    if (seconds >= 2 * unit) return std::to_string((seconds + (unit / 2)) / unit).append(name);
  }
  return std::to_string(seconds) + " seconds";
}

}  // namespace

std::string DescribeDoubt(int64_t doubted_us) {
  return "the system's clock is " + Roughly(doubted_us) + (doubted_us > 0 ? " ahead of" : " behind") +
         " the time that the limiters have kept, so they go on by their own. Correct the clock. If it is right, they "
         "follow it once it has stayed so for a day";
}

Now FirstTime(int64_t system_wall_us) {
  return {
      system_wall_us, system_wall_us, {.lowest_lead_us = -system_wall_us, .settles_at_us = system_wall_us + kGraceUs}};
}

Now Resume(Now saved, int64_t system_wall_us) {
  if (system_wall_us == saved.wall_us + saved.jumps.doubted_us) return saved;
  Now now = saved;
  if (CanBeTrue(saved, system_wall_us)) {
    now.steady_us += MeasureDowntime(saved, system_wall_us);
    JumpTo(now, system_wall_us);
    Believe(now, system_wall_us);
    return now;
  }
  // A clock that was already wrong at the stop can still measure the downtime.
  const int64_t downtime_us = system_wall_us - saved.wall_us - saved.jumps.doubted_us;
  if (saved.jumps.doubted_us != 0 && downtime_us >= 0 && downtime_us <= kLongestDowntimeUs) {
    now.steady_us += downtime_us;
    JumpTo(now, saved.wall_us + downtime_us);
  } else {
    Doubt(now, system_wall_us);
    now.jumps.doubts_downtime = true;
  }
  return now;
}

void ReviewJumps(Now& now, int64_t system_wall_us) {
  if (now.jumps.settles_at_us != 0 && now.running_us() >= now.jumps.settles_at_us) {
    // A clock that has been corrected since the last reading is not believed for a moment first.
    if (system_wall_us != now.wall_us + now.jumps.doubted_us) now.jumps.doubted_us = 0;
    Settle(now);
  }
  if (system_wall_us == now.wall_us + now.jumps.doubted_us) return;
  if (CanBeTrue(now, system_wall_us)) return Believe(now, system_wall_us);
  Doubt(now, system_wall_us);
  now.jumps.doubts_downtime = false;
}

std::optional<std::string> DescribeJump(const ClockJumps& before, const ClockJumps& after) {
  if (after.doubted_us != 0) {
    return after.doubted_us != before.doubted_us ? std::optional(DescribeDoubt(after.doubted_us)) : std::nullopt;
  }
  const int64_t jump_us = after.lead_us - before.lead_us;
  const std::string jump = (jump_us > 0 ? " forward by " : " back by ") + Roughly(jump_us);
  if (before.doubted_us != 0) {
    return "the limiters follow the system's clock again" + (jump_us != 0 ? ", which moves their time" + jump : "");
  }
  if (jump_us == 0) return std::nullopt;
  return "the system's clock has been set" + jump + ", and fixed windows follow it";
}

std::optional<std::string> DescribeResumption(const ClockJumps& saved, const ClockJumps& resumed) {
  if (resumed.doubted_us != 0) return DescribeDoubt(resumed.doubted_us);
  const int64_t jump_us = resumed.lead_us - saved.lead_us;
  if (saved.doubted_us != 0 || jump_us <= -kLeastJumpUs) return DescribeJump(saved, resumed);
  if (jump_us < kGraceUs) return std::nullopt;
  return "by the system's clock, " + Roughly(jump_us) +
         " have passed since the limiters were saved. If that is wrong, correct the clock within a day, and fixed "
         "windows lose nothing";
}

}  // namespace hotkv
