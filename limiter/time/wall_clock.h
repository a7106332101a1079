// How far the system's wall clock is believed. docs/commands.md has the rules, under "Time".
//
// A jump that can be true is followed at once, and fixed windows can take it back for a day. One that goes back behind
// what is settled, or over two years ahead, is doubted: wall time then runs on as if the clock had not jumped.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "limiter/time/now.h"

namespace hotkv {

// How long a mistake can be taken back, and how long a doubted clock has to last to be believed.
inline constexpr int64_t kGraceUs = 86'400'000'000;
// A smaller step is no jump.
inline constexpr int64_t kLeastJumpUs = 2'000'000;
// Whoever corrects a clock by hand misses by some seconds.
inline constexpr int64_t kClockLeewayUs = 60'000'000;
// 2001-09-09. A clock that shows an earlier time has never been set.
inline constexpr int64_t kFirstUsualMs = 1'000'000'000'000;

// The time of a new store. Nothing is known of its clock yet, so for a day it may be set back to any time.
Now FirstTime(int64_t system_wall_us);

// The time after a stop at `saved`. Downtime counts, by the wall clock and never below zero.
Now Resume(Now saved, int64_t system_wall_us);

[[gnu::noinline]] void ReviewJumps(Now& now, int64_t system_wall_us);

// Moves on by `elapsed_us`, to a moment at which the system's clock shows this time.
inline void PassTime(Now& now, int64_t elapsed_us, int64_t system_wall_us) {
  now.steady_us += elapsed_us;
  now.wall_us += elapsed_us;
  const int64_t step_us = system_wall_us - now.wall_us - now.jumps.doubted_us;
  const bool jumps = step_us <= -kLeastJumpUs || step_us >= kLeastJumpUs;
  if (!jumps) now.wall_us += step_us;
  if (jumps || (now.jumps.settles_at_us != 0 && now.running_us() >= now.jumps.settles_at_us)) [[unlikely]] {
    ReviewJumps(now, system_wall_us);
  }
}

std::string DescribeDoubt(int64_t doubted_us);
// What the log should say of a change by PassTime, or by Resume. Empty if it is not worth a line.
std::optional<std::string> DescribeJump(const ClockJumps& before, const ClockJumps& after);
std::optional<std::string> DescribeResumption(const ClockJumps& saved, const ClockJumps& resumed);

}  // namespace hotkv
