// Commands as values, so that one can be put to the model and to the real limiters, kept, and put again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "limiter/registry.h"

namespace hotkv {

struct Command {
  enum class Verb : uint8_t {
    kDefine,
    kDrop,
    kOverride,
    kCheck,
    kPeek,
    kReset,
    kAdjust,
    kCheckAll,
    kHold,
    kSettle,
    kStats
  };
  struct Target {
    std::string name;
    std::string key{};
    // A cost, ADJUST's delta, or SETTLE's units.
    int64_t units = 0;
  };

  Verb verb = Verb::kStats;
  Now now{};
  // One, but for CHECKALL, HOLD and SETTLE. Only DEFINE names a limiter that may not exist.
  std::vector<Target> targets{};
  Policy policy{};
  std::optional<int64_t> own_limit{};
  int64_t age_ms = 0;
  // Empty for none.
  std::string id{};
  int64_t ttl_ms = 0;
  std::optional<int64_t> max_wait_ms{};
};

// The integers of a reply, in order. STATS gives the window and the four totals.
using Answer = std::vector<int64_t>;
// Places in a long decision.
enum Field : uint8_t { kAllowed, kRemaining, kRetryAfter, kLimit, kCurrent, kNext, kReset };

// The errors.
inline const Answer kNoRoom = {-1};
inline const Answer kIdWasUsed = {-2};
inline const Answer kIdBelongsToHold = {-3};
inline const Answer kOnlyHolds = {-4};
inline const Answer kOnlyBucketsPace = {-5};

Answer Flatten(const LongDecision& decision);

Answer Execute(const Command& command, Registry& registry, ChangeLog& changes);

std::string Describe(const Command& command);
std::string Describe(const Answer& answer);

}  // namespace hotkv
