#pragma once

#include <algorithm>
#include <cstdint>

namespace hotkv {

// The retry_after_ms of a long decision whose request can never fit.
inline constexpr int64_t kNeverFits = -1;

inline int64_t LongerWait(int64_t a_ms, int64_t b_ms) {
  return a_ms == kNeverFits || b_ms == kNeverFits ? kNeverFits : std::max(a_ms, b_ms);
}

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

  // What a ban makes of it, with this much of the ban left.
  void Ban(int64_t banned_ms) {
    allowed = false;
    remaining = 0;
    if (retry_after_ms != kNeverFits) retry_after_ms = std::max(retry_after_ms, banned_ms);
  }

  bool operator==(const Decision&) const = default;
};

struct LongDecision : Decision {
  int64_t next_ms = 0;
  int64_t reset_ms = 0;
  // The length of the key's period, or 0 where that is the limiter's. Only Execute and CountHits set it.
  int64_t own_window_ms = 0;

  bool operator==(const LongDecision&) const = default;
};

// Why a request has got no decision.
enum class Failure : uint8_t {
  kNone,
  // There is no room for a key, or for a hold or a receipt.
  kMaxKeys,
  kMemory,
  kMemoryForId,
  kTooManyHolds,
  // The id has a receipt for something else, or a live hold.
  kIdUsed,
  kIdOfHold,
  // The request does not suit the algorithm.
  kNeedsHold,
  kNeedsThrottle,
  kCannotPace,
  // Only a cluster says this, of a limiter that its daemon still knows.
  kNoLimiter,
};

// The value means nothing, and nothing has changed, unless the failure is kNone.
template <typename Value>
struct [[nodiscard]] OrFailure {
  Value value{};
  Failure failure = Failure::kNone;
};

}  // namespace hotkv
