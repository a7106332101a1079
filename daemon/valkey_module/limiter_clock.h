#pragma once

#include <algorithm>
#include <cstdint>

#include "daemon/valkey_module/effect.h"
#include "limiter/now.h"

namespace hotkv::valkey {

// This machine's clocks. Steady time counts from boot.
Now ReadMachineClocks();

// One limiter's time. It travels with the limiter, in the stamps of its effects, so the machines that hold it in turn
// need not agree on what time it is. Every method takes a reading of the machine's clocks.
class LimiterClock {
 public:
  // For a new limiter.
  void Start(Now machine) { Resume({.now = {.steady_us = machine.wall_us, .wall_us = machine.wall_us}}, machine); }
  // For a stamp that was stored: the time since counts, by the wall clock.
  void Resume(const Stamp& stamp, Now machine);
  // For a stamp that the primary has just sent.
  void Follow(const Stamp& stamp, Now machine);

  // A replica keeps to its primary's wall clock, or it could end a fixed window that the primary has not.
  Stamp Read(Now machine, bool replica) {
    if (!replica) following_ = false;
    const int64_t wall_us = Bounded(replica ? machine.steady_us + wall_offset_us_ : machine.wall_us);
    if (!replica) wall_offset_us_ = wall_us - machine.steady_us;
    return {.now = {.steady_us = Bounded(machine.steady_us + steady_offset_us_), .wall_us = wall_us},
            .wall_lead_us = wall_us - machine.wall_us};
  }

 private:
  static int64_t Bounded(int64_t time_us) { return std::clamp<int64_t>(time_us, 0, kLatestUs); }

  // Both from the machine's steady time.
  int64_t steady_offset_us_ = 0;
  int64_t wall_offset_us_ = 0;
  bool following_ = false;
  int64_t followed_at_us_ = 0;
};

}  // namespace hotkv::valkey
