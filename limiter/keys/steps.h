// Changes to a key's state that are shorter than the state that they lead to. Each states an effect, so a copy can
// follow without a policy or a clock. ApplyTo is false if the step was made for another state.
#pragma once

#include <variant>

#include "limiter/keys/key_state.h"

namespace hotkv {

// What the copy that a step is applied to has kept.
enum class Copy : uint8_t {
  kExact,
  // It frees what has run out by a clock of its own, and so may lack charges that a step counts on.
  kSelfExpiring,
};

// A bucket's mark rises.
struct MarkRaise {
  int64_t units = 0;

  bool ApplyTo(KeyState& state, Copy copy) const;
};

// A sliding window gains a charge.
struct WindowCharge {
  Charge charge;
  // How many of the newest charges were still live.
  size_t kept = 0;
  bool merge = false;

  bool ApplyTo(KeyState& state, Copy copy) const;
};

// A sliding window gives units back, from its newest charges that were made by `latest_ms`.
struct WindowRefund {
  int64_t units = 0;
  int64_t latest_ms = 0;

  bool ApplyTo(KeyState& state, Copy copy) const {
    return state.TakeBack(units, latest_ms) == units || copy == Copy::kSelfExpiring;
  }
};

using Step = std::variant<MarkRaise, WindowCharge, WindowRefund>;

}  // namespace hotkv
