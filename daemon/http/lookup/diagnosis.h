// Whether one limiter refuses one key, and why.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "daemon/http/lookup/costs.h"
#include "limiter/key_standing.h"

namespace hotkv::http {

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
std::string_view NameOfCause(Cause cause);

struct Weighing {
  Cost cost;
  LongDecision decision;
};

// A shadow limiter is described as if it were enforcing, except that it never lacks room.
struct Diagnosis {
  Cause cause = Cause::kNone;
  // The first is the one that the cause is about: of the costs that are refused, the highest that will fit again.
  std::vector<Weighing> weighings{};
  KeyStanding standing{};

  const Weighing& main() const { return weighings.front(); }
};

// There is at least one cost. It charges nothing, but may look for room as a check does.
Diagnosis Diagnose(Limiter& limiter, const Key& key, std::span<const Cost> costs, const Operation& operation);

// Whether the limiter has anything to tell of the key: usage now or in the last period, a limit, a ban or denials.
bool IsRecorded(Limiter& limiter, const Key& key, const Operation& operation);

}  // namespace hotkv::http
