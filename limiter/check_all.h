#pragma once

#include <cstdint>
#include <span>

#include "limiter/limiter.h"

namespace hotkv {

inline constexpr size_t kMaxCheckParts = 64;

struct CheckPart {
  Limiter* limiter = nullptr;
  Key key;
  int64_t cost = 0;
  // Set by CheckAll.
  LongDecision decision{};
  // If not null, it stands in for the call's operation.
  const Operation* own_operation = nullptr;
};

struct CheckAllResult {
  bool allowed = false;
  // The longest wait among the parts that refuse, or kNeverFits.
  int64_t retry_after_ms = 0;
  // If not kNone, `short_limiter` could not track a key: nothing was charged or counted, and there is no decision.
  Shortage shortage = Shortage::kNone;
  const Limiter* short_limiter = nullptr;
};

// Charges every part or none. No two parts have the same limiter and key.
[[nodiscard]] CheckAllResult CheckAll(std::span<CheckPart> parts, const Operation& operation);

}  // namespace hotkv
