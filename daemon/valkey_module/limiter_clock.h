#pragma once

#include <cstdint>

#include "limiter/saving/effect.h"
#include "limiter/time/now.h"

namespace hotkv::valkey {

// This machine's clocks. Steady time counts from boot.
struct MachineTime {
  int64_t steady_us = 0;
  int64_t wall_us = 0;
};
MachineTime ReadMachineClocks();

// One limiter's time. It travels with the limiter, in the stamps of its effects, so the machines that hold it in turn
// need not agree on what time it is. Every method takes a reading of the machine's clocks.
class LimiterClock {
 public:
  // For a new limiter.
  void Start(MachineTime machine);
  // For a stamp that was stored: the time since counts, by the wall clock.
  void Resume(const Stamp& stamp, MachineTime machine);
  // For a stamp that the primary has just sent.
  void Follow(const Stamp& stamp, MachineTime machine);

  // A replica keeps to its primary's wall clock, or it could end a fixed window that the primary has not. A primary
  // logs a jump of its own.
  Stamp Read(MachineTime machine, bool replica);

 private:
  enum class Source : uint8_t { kOwn, kStorage, kPrimary };

  [[gnu::noinline]] void ReportJump(MachineTime machine);

  Now now_;
  // The machine's steady time at that moment.
  int64_t at_us_ = 0;
  Source source_ = Source::kOwn;
  int64_t followed_at_us_ = 0;
  // What the log has been told of, or the stamp had.
  ClockJumps reported_;
};

}  // namespace hotkv::valkey
