// CHECK, CHECKALL, ADJUST, HOLD and SETTLE, for every way in. docs/commands.md has their rules.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "limiter/events/event.h"
#include "limiter/limiter.h"

namespace hotkv {

inline constexpr size_t kMaxParts = 64;
// No plan can have this name.
inline constexpr std::string_view kNoPlan = "default";

// How Envoy's hits are counted.
enum class Charging : uint8_t {
  // Each descriptor is decided alone.
  kAlways,
  // The parts that fit are charged only if the call is allowed.
  kIfAllowed,
};

// What a part means to a call whose hits are counted.
struct HitRole {
  // Neighbours with the same number above 0 are the limits of one descriptor.
  uint16_t descriptor = 0;
  // As if its limiter were one.
  bool shadow = false;
  // It refuses the call only if each other descriptor with a quota does too.
  bool quota = false;
};

// What is asked of every part. The default is a CHECKALL without an id.
struct UsageRequest {
  enum class Kind : uint8_t { kCheck, kAdjust, kHold, kSettle };

  Kind kind = Kind::kCheck;
  // Up to kMaxIdBytes. HOLD and SETTLE have one, and the others may.
  std::string_view id{};
  // Of a HOLD or a ticket: from 1 to kMaxWindowMs.
  int64_t ttl_ms = 0;
  // Of a check that is paced: from 0 to kMaxWindowMs.
  std::optional<int64_t> max_wait_ms{};
  // Of an ADJUST.
  int64_t age_ms = 0;
  // For CHECK's reply, which has no next_ms or reset_ms, and no wait of kNeverFits.
  bool short_decision = false;
  // These three are for Execute. A check that is only weighed charges and counts nothing, and a shadow's decision is
  // then the one that it would enforce. Hits that are only weighed are those of a call that is refused already.
  bool only_weigh = false;
  std::optional<Charging> hits{};
  // The call has a quota that is not among these parts, and that may have room.
  bool has_other_quota = false;
  // For Execute too, as tickets.h tells.
  std::optional<IdHash> ticket{};
};

struct RequestPart {
  Limiter* limiter = nullptr;
  Key key;
  // At least 0, except in an ADJUST.
  int64_t units = 0;
  // Set by RunRequest.
  LongDecision decision{};
  // If not null, it stands in for the call's operation.
  const Operation* own_operation = nullptr;
  // If set, it stands in for the limiter's limit. A key's override or plan still comes first.
  std::optional<int64_t> limit{};
  // Set on the part that makes its request fail.
  Failure failure = Failure::kNone;
  HitRole role{};
  // Null unless a gate asks.
  const Origin* origin = nullptr;
  // The report of the request's ticket may change it.
  bool ticketed = false;
  // For Execute: the plan that the request names for the key, or kNoPlan. If it is empty, the key keeps what it has.
  std::string_view plan{};
  // If not null, it stands in for the call's request.
  const UsageRequest* own_request = nullptr;

  // Its failure need not refuse it, since a gate or Envoy's port then follows on_error.
  bool has_fallback() const { return origin != nullptr || role.descriptor != 0; }
  Refusal RefusalBy(const Decision& denial, int64_t cost, bool is_banned) const {
    return {.cause = is_banned ? RefusalCause::kBan : RefusalCause::kLimit,
            .shadow = is_shadow(),
            .cost = cost,
            .used = denial.current,
            .limit = denial.limit,
            .origin = origin};
  }
  bool is_shadow() const { return role.shadow || limiter->policy().shadow; }
  const Operation& OperationOr(const Operation& of_call) const {
    return own_operation != nullptr ? *own_operation : of_call;
  }
};

struct RequestResult {
  static RequestResult Blame(RequestPart& part, Failure failure) {
    return {.failure = part.failure = failure, .failed_limiter = part.limiter};
  }

  // ADJUST and SETTLE do not ask, and always are.
  bool allowed = false;
  // The longest wait among the parts that refuse, or kNeverFits. If it is allowed, the longest wait for a turn.
  int64_t retry_after_ms = 0;
  // If not kNone, nothing was charged or counted, and there is no decision.
  Failure failure = Failure::kNone;
  const Limiter* failed_limiter = nullptr;
};

// Changes every part or none. There is at least one, and no two have the same limiter and key.
[[nodiscard]] RequestResult RunRequest(const UsageRequest& request, std::span<RequestPart> parts,
                                       const Operation& operation);
OrFailure<LongDecision> RunRequest(const UsageRequest& request, RequestPart part, const Operation& operation);

// Runs a request, weighs it or counts its hits, as it says. One machine, a stand-in and the module all decide by this.
RequestResult Execute(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation);

// The first failure that RunRequest would find before it decides anything, as for an id that was used. It changes
// nothing, and is for the parts that stand before one whose limiter is missing.
RequestResult FindEarlyFailure(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation);

}  // namespace hotkv
