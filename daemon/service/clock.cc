#include "daemon/service/clock.h"

#include <ctime>

namespace hotkv {
namespace {

int64_t ReadMicroseconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return (time.tv_sec * 1'000'000) + (time.tv_nsec / 1000);
}

}  // namespace

int64_t ReadSteadyUs() { return ReadMicroseconds(CLOCK_BOOTTIME); }

Now ReadSystemClocks() { return {.steady_us = ReadSteadyUs(), .wall_us = ReadMicroseconds(CLOCK_REALTIME)}; }

}  // namespace hotkv
