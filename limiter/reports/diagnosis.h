// Whether one limiter refuses one key, and why.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "limiter/reports/key_standing.h"

namespace hotkv {

// The request that a key is weighed for.
struct Probe {
  // Above 0.
  int64_t cost = 1;
  // As RequestPart::limit.
  std::optional<int64_t> limit{};
};

enum class Cause : uint8_t {
  kNone,
  // The cost is above the key's limit, so it never fits.
  kLimit,
  kBan,
  kUsage,
  // It would fit but for held units.
  kHolds,
  // It fits, but the key is new and gets an OOM error.
  kMaxKeys,
  kMaxMemory,
};

// A PeriodUsage that owns its text.
struct ClosedUsage {
  Span span{};
  int64_t used = 0;
  int64_t limit = 0;
  std::string plan{};
  int64_t paid = 0;
  int64_t unpaid = 0;
};

// A shadow limiter is described as if it were enforcing, except that it never lacks room.
struct Diagnosis {
  Cause cause = Cause::kNone;
  int64_t cost = 0;
  LongDecision decision{};
  // The length of the ban that the request would start, or 0.
  int64_t new_ban_ms = 0;
  KeyStanding standing{};
  // Units in the last five minutes, as TOP counts them.
  int64_t denied_lately = 0;
  // The kept periods in which the key had usage, the latest first.
  std::vector<ClosedUsage> closed{};
  // As IsRecorded and HasIdleLimit say.
  bool recorded = false;
  bool has_idle_limit = false;
};

// It charges nothing, but may look for room as a check does.
Diagnosis Diagnose(Limiter& limiter, const Key& key, const Probe& probe, const Operation& operation);

// Whether the limiter has anything to tell of the key: usage now or in a kept period, a limit, a ban or denials.
bool IsRecorded(Limiter& limiter, const Key& key, const Operation& operation);

// The key has an override or a plan, and no sign that anyone charges it.
bool HasIdleLimit(Limiter& limiter, const Key& key, const Operation& operation);

}  // namespace hotkv
