#pragma once

#include <cstdint>
#include <functional>

#include "limiter/now.h"

namespace hotkv {

// The system's clocks. Steady time counts from boot, and goes on while the machine sleeps.
Now ReadSystemClocks();
int64_t ReadSteadyUs();

// The daemon's time.
class Clock {
 public:
  Clock() = default;
  explicit Clock(const std::function<Now()>& source)
      : source_(source), steady_source_([source] { return source().steady_us; }) {}

  Now Read() const {
    Now now = source_();
    now.steady_us += offset_us_;
    return now;
  }
  // For ages and deadlines that may span the loading of the store: ContinueFrom does not move it.
  int64_t BootTimeUs(Now now) const { return now.steady_us - offset_us_; }
  int64_t BootTimeUs() const { return steady_source_(); }

  // Makes steady time go on from where a store left it.
  void ContinueFrom(Now saved) {
    const Now system = source_();
    offset_us_ = Resume(saved, system.wall_us).steady_us - system.steady_us;
  }

 private:
  std::function<Now()> source_ = ReadSystemClocks;
  std::function<int64_t()> steady_source_ = ReadSteadyUs;
  int64_t offset_us_ = 0;
};

}  // namespace hotkv
