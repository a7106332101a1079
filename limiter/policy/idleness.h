// How long an application's limiter has held nothing.
#pragma once

#include <cstdint>

namespace hotkv {

struct Idleness {
  // What it becomes when a sweep finds the limiter so. `units` rises with every request, and so shows usage that came
  // and went between two sweeps.
  Idleness After(bool is_empty, int64_t units, int64_t now_us) const {
    // Each change is a write, so a limiter that is empty between its requests must not make one each time.
    constexpr int64_t kRestUs = 60'000'000;
    if (since_us != 0 && now_us - since_us < kRestUs) return *this;
    if (!is_empty) return {};
    return since_us != 0 && units == units_then ? *this : Idleness{now_us, units};
  }
  bool HasLastedADay(int64_t now_us) const { return since_us != 0 && now_us - since_us >= 86'400'000'000; }

  // In steady time; 0 while the limiter is in use.
  int64_t since_us = 0;
  int64_t units_then = 0;

  bool operator==(const Idleness&) const = default;
};

}  // namespace hotkv
