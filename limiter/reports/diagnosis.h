// Whether one limiter refuses one key, and why.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "limiter/reports/key_standing.h"

namespace hotkv {

// The costs at which a key is weighed. A key that fits a cost of 1 may well be refused at the cost that it really has.
struct CostsToWeigh {
  // Takes the place of all others, but only in a limiter that knows the key. It would never fit in many that have
  // nothing to do with it.
  std::optional<int64_t> asked{};
  // There is at least one. Each is above 0, and no two are the same.
  std::vector<int64_t> usual = {1};
  bool with_last_denied = false;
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

struct Weighing {
  int64_t cost = 0;
  LongDecision decision{};
};

// A shadow limiter is described as if it were enforcing, except that it never lacks room.
struct Diagnosis {
  Cause cause = Cause::kNone;
  // The first is the one that the cause is about: of the costs that are refused, the highest that will fit again.
  std::vector<Weighing> weighings{};
  KeyStanding standing{};
  Denials denials{};
  // Empty unless the limiter keeps closed periods.
  std::optional<int64_t> last_period{};
  // As IsRecorded and HasIdleLimit say.
  bool recorded = false;
  bool has_idle_limit = false;

  const Weighing& main() const { return weighings.front(); }
};

// It charges nothing, but may look for room as a check does.
Diagnosis Diagnose(Limiter& limiter, const Key& key, const CostsToWeigh& costs, const Operation& operation);

// Whether the limiter has anything to tell of the key: usage now or in the last period, a limit, a ban or denials.
bool IsRecorded(Limiter& limiter, const Key& key, const Operation& operation);

// The key has an override or a plan, and no sign that anyone charges it.
bool HasIdleLimit(Limiter& limiter, const Key& key, const Operation& operation);

}  // namespace hotkv
