#pragma once

#include <cstdint>

namespace hotkv {

// docs/commands.md defines each field.
struct Decision {
  bool allowed = false;
  int64_t remaining = 0;
  int64_t retry_after_ms = 0;
  int64_t limit = 0;
  int64_t current = 0;

  // What a shadow limiter says, whatever it found.
  void Allow() {
    allowed = true;
    retry_after_ms = 0;
  }

  bool operator==(const Decision&) const = default;
};

// The retry_after_ms of a long decision whose request can never fit.
inline constexpr int64_t kNeverFits = -1;

struct LongDecision : Decision {
  int64_t next_ms = 0;
  int64_t reset_ms = 0;

  bool operator==(const LongDecision&) const = default;
};

// Why a charge that needs a new key was not made.
enum class Shortage : uint8_t { kNone, kMaxKeys, kMemory };

// The value means nothing, and nothing has changed, unless the shortage is kNone.
template <typename Value>
struct [[nodiscard]] OrShortage {
  Value value{};
  Shortage shortage = Shortage::kNone;
};

}  // namespace hotkv
