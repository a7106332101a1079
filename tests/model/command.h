// Commands as values, so that one can be put to the model and to the real limiters, kept, and put again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <functional>
#include <memory>
#include "limiter/cold/cold_range.h"
#include "limiter/registry.h"

namespace hotkv {

struct ModelCommand {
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
    kStats,
    kAssign,
    kInfo,
    kKeys,
    // LimitEditor::Tidy, which no answer may depend on.
    kTidy,
    // These three are only for the limiter with subscriptions. The last is SubscriptionOf.
    kAnchor,
    kGrant,
    kStanding
  };
  struct Target {
    std::string name;
    std::string key{};
    // A cost, ADJUST's delta, SETTLE's units, the COUNT of KEYS, or how much to tidy.
    int64_t units = 0;
  };

  Verb verb = Verb::kStats;
  Now now{};
  // One, but for CHECKALL, HOLD, SETTLE and ASSIGN. Only DEFINE names a limiter that may not exist.
  std::vector<Target> targets{};
  Policy policy{};
  std::optional<int64_t> own_limit{};
  int64_t age_ms = 0;
  // Empty for none.
  std::string id{};
  // Of a HOLD or an OVERRIDE.
  int64_t ttl_ms = 0;
  std::optional<int64_t> max_wait_ms{};
  // Of ASSIGN and KEYS: one that the limiters have, or empty for none.
  std::string plan{};
  // The other filters of KEYS.
  int64_t least_percent = 0;
  bool banned = false;
  int64_t periods_ago = 0;
  // Of ANCHOR and GRANT.
  std::optional<int64_t> moment_ms{};
  bool fresh = false;
};

// The integers of a reply, in order. STATS gives the window and the four totals. KEYS gives all its pages, in key
// order. INFO gives a long decision, the held units, the holds, the rest of the ban, the plan's name, the override's
// limit and time or -1 for each, and the usage in each closed period.
using Answer = std::vector<int64_t>;
// Places in a long decision.
enum Field : uint8_t { kAllowed, kRemaining, kRetryAfter, kLimit, kCurrent, kNext, kReset };

// The errors.
inline const Answer kNoRoom = {-1};
inline const Answer kIdWasUsed = {-2};
inline const Answer kIdBelongsToHold = {-3};
inline const Answer kOnlyHolds = {-4};
inline const Answer kOnlyBucketsPace = {-5};
inline const Answer kPlanIsInUse = {-6};
inline const Answer kPeriodsHaveKeys = {-7};

// Stands for a name or a key in an Answer.
int64_t NumberFor(std::string_view text);

// The keys of a period that a jump of the clock has brought back are tracked again only once they are swept.
void SweepIfPeriodCameBack(Limiter& limiter, const Operation& operation);
Answer StatsOf(Limiter& limiter, const Operation& operation);
Answer InfoOf(Limiter& limiter, const Key& key, int64_t cost, const Operation& operation);
// A long decision, the period, the anchor or -1, the credits, what is paid and unpaid, each live grant, and each closed
// period with usage.
Answer SubscriptionOf(Limiter& limiter, const Key& key, const Operation& operation);

// Gives the cold rows from a hash on.
using RangeReader = std::function<ColdRange(const Limiter&, uint64_t)>;
// The command's keys are in memory.
Answer Execute(const ModelCommand& command, Registry& registry, ChangeLog& changes, const RangeReader& read_range = {});

std::string Describe(const ModelCommand& command);
std::string Describe(const Answer& answer);

}  // namespace hotkv
