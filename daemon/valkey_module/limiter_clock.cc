#include "daemon/valkey_module/limiter_clock.h"

#include <ctime>

namespace hotkv::valkey {

Now ReadMachineClocks() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return (time.tv_sec * 1'000'000) + (time.tv_nsec / 1000);
  };
  return {.steady_us = read(CLOCK_BOOTTIME), .wall_us = read(CLOCK_REALTIME)};
}

void LimiterClock::Resume(const Stamp& stamp, Now machine) {
  const Now now = hotkv::Resume(stamp.now, machine.wall_us + stamp.wall_lead_us);
  steady_offset_us_ = now.steady_us - machine.steady_us;
  wall_offset_us_ = now.wall_us - machine.steady_us;
  following_ = false;
}

void LimiterClock::Follow(const Stamp& stamp, Now machine) {
  // A stamp is late by its time on the way, so the least late one is the best. Its lead wears off at one part in a
  // thousand, which is more than two machines' clocks drift apart.
  constexpr int64_t kDriftDivisor = 1000;
  const int64_t worn_us = (machine.steady_us / kDriftDivisor) - (followed_at_us_ / kDriftDivisor);
  const int64_t offset_us = stamp.now.steady_us - machine.steady_us;
  steady_offset_us_ = following_ ? std::max(offset_us, steady_offset_us_ - worn_us) : offset_us;
  wall_offset_us_ = steady_offset_us_ + (stamp.now.wall_us - stamp.now.steady_us);
  following_ = true;
  followed_at_us_ = machine.steady_us;
}

}  // namespace hotkv::valkey
