#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "limiter/keys/key_state.h"

namespace hotkv {

// A charge as a step from the state before it, so that it can be journalled without the key's other charges.
struct WindowStep {
  Charge charge;
  // How many of the newest charges were still live.
  size_t kept = 0;
  bool merge = false;

  // Given a state cut to its newest `kept` charges: false if the step was made for another one.
  bool Follows(const KeyState& state) const;
  void ApplyTo(KeyState& state) const {
    state.KeepNewest(kept);
    state.AddCharge(charge, merge);
  }
};

// A sliding window at one moment. Its odometer is the horizon: charges made at or before it have come back.
class WindowGauge {
 public:
  // The horizon stays at or above `floor_ms`, so that a longer window revives nothing.
  WindowGauge(int64_t window_ms, int64_t floor_ms, int64_t now_ms)
      : window_ms_(window_ms), now_ms_(now_ms), horizon_ms_(std::max(floor_ms, now_ms - window_ms)) {}

  int64_t horizon_ms() const { return horizon_ms_; }

  // Also drops the charges that have come back, which the other methods rely on. That frees no memory.
  int64_t Used(const KeyState& state) const {
    if (state.newest_ms() <= horizon_ms_) return 0;
    while (state.has_log() && state.log()->oldest_ms() <= horizon_ms_) state.log()->DropOldest();
    return state.charged_units();
  }
  int64_t WaitUntilAtMost(const KeyState& state, int64_t units) const;
  // With `must_merge`, a charge joins the newest live one instead of standing alone.
  WindowStep Add(KeyState& state, int64_t units, bool must_merge = false) const;
  void Refund(KeyState& state, int64_t units, int64_t age_ms) const;

  static int64_t MarkOf(const KeyState& state) { return state.newest_ms(); }
  bool HasPassed(int64_t mark) const { return mark <= horizon_ms_; }
  int64_t WaitUntilPassed(int64_t mark) const { return mark + window_ms_ - now_ms_; }

 private:
  int64_t window_ms_;
  int64_t now_ms_;
  int64_t horizon_ms_;
};

// For when memory is short: merges neighbouring charges until they leave a third of `room_bytes` free for the next
// ones. Merged units take the later time, so they come back late and never early.
[[gnu::noinline]] void Coarsen(KeyState& state, size_t room_bytes);

}  // namespace hotkv
