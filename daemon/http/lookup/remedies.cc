#include "daemon/http/lookup/remedies.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/commands/policy_words.h"
#include "limiter/base/duration.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

class Adviser {
 public:
  Adviser(const Limiter& limiter, std::string_view key, const Diagnosis& diagnosis, int64_t now_ms)
      : limiter_(limiter),
        name_(CommandWord(limiter.name())),
        key_(CommandWord(key)),
        standing_(diagnosis.standing),
        decision_(diagnosis.decision),
        cost_(diagnosis.cost),
        period_(standing_.period.value_or(Span())),
        now_ms_(now_ms) {}

  Remedy Reset() const {
    return {fmt::format("{} its usage{}.", standing_.banned_ms > 0 ? "Lift its ban and forget" : "Forget",
                        standing_.held.count > 0 ? ", which also ends its holds" : ""),
            {fmt::format("RATELIMIT.RESET {} {}", name_, key_)}};
  }

  std::vector<Remedy> ForUsage() const {
    if (!is_quota()) return {Reset()};
    if (standing_.banned_ms > 0) return {ForBanInQuota()};
    // An override that ends would take the place of the key's own for good.
    if (standing_.override_limit) return {Grant()};
    const int64_t limit =
        SaturatingAdd(std::max(decision_.current, decision_.limit), std::max(cost_, decision_.limit / 10));
    const int64_t left_ms = std::max<int64_t>(1, period_.end_ms - now_ms_);
    // In whole minutes if it can be, so that the line does not change while someone selects it.
    const int64_t step_ms = left_ms > kMinuteMs ? kMinuteMs : kSecondMs;
    const int64_t ttl_ms = std::min(kMaxWindowMs, DivideRoundingUp(left_ms, step_ms) * step_ms);
    return {Grant(),
            {"Raise its limit until the period ends.",
             {Override(fmt::format("{} TTL {}", limit, FormatDuration(ttl_ms)))}}};
  }

  std::vector<Remedy> ForLimit() const {
    const bool is_blocked = standing_.override_limit == 0 || (decision_.limit == 0 && !standing_.plan.empty());
    // A limit of 0 that is not the limiter's comes from Envoy, and no credits pay then either.
    const bool takes_credits = is_quota() && !is_blocked && (decision_.limit > 0 || policy().limit == 0);
    if (takes_credits && standing_.banned_ms == 0) return {Grant(), ChangeLimit()};
    return {ChangeLimit()};
  }

  Remedy ForMaxKeys() const {
    if (limiter_.declared()) return {"Raise this limiter's max_keys in the config file, and reload."};
    Policy roomier = policy();
    roomier.max_keys = 2 * std::max(policy().max_keys, limiter_.key_count());
    return {"Make room for twice as many keys. This needs the admin role.", {DefineLine(limiter_.name(), roomier)}};
  }

 private:
  const Policy& policy() const { return limiter_.policy(); }
  // A period's usage may be what the customer is billed for, so no remedy loses it.
  bool is_quota() const { return limiter_.facts().has_periods; }

  Remedy ChangeLimit() const {
    const Plan* plan = policy().FindPlan(standing_.plan);
    const int64_t beneath_override = plan != nullptr ? plan->limit : policy().limit;
    if (standing_.override_limit && beneath_override >= cost_) {
      return WithRoomIfNeeded({"Take its override away.", {Override("DEFAULT")}}, beneath_override);
    }
    if (!standing_.override_limit && beneath_override == 0 && policy().limit >= cost_) {
      return WithRoomIfNeeded({"Take it off its plan.", {fmt::format("RATELIMIT.ASSIGN {} DEFAULT {}", key_, name_)}},
                              policy().limit);
    }
    const int64_t limit = SaturatingAdd(decision_.current, cost_);
    return WithRoomIfNeeded({standing_.override_limit ? "Replace its override by one that fits this cost, for a day."
                                                      : "Give it a limit that fits this cost, for a day.",
                             {Override(fmt::format("{} TTL 1d", limit))}},
                            limit);
  }

  // The id follows from its usage, so the line gives no more if it is sent twice.
  Remedy Grant() const {
    const int64_t units = std::max(SaturatingAdd(cost_, standing_.held.units), decision_.limit / 10);
    // Prepaid credits are not of one period.
    const bool ends = policy().limit > 0;
    return {ends ? "Give it credits until the period ends." : "Give it credits.",
            {fmt::format("RATELIMIT.GRANT {} {} support-{}-{} {}{}", name_, key_, period_.start_ms, decision_.current,
                         units, ends ? fmt::format(" UNTIL {}", period_.end_ms) : "")}};
  }

  // Only RESET lifts a ban, so the usage is charged again in the same transaction.
  Remedy ForBanInQuota() const {
    if (standing_.paid > 0 || standing_.credits > 0) {
      return {"Wait for the ban to end. To lift it would erase the record of what its credits have paid for."};
    }
    return {"Lift its ban, keep its usage, and give it credits so that it is not banned again at once.",
            {"MULTI", Reset().commands.front(),
             fmt::format("RATELIMIT.ADJUST {} {} {}", name_, key_, decision_.current - standing_.held.units),
             Grant().commands.front(), "EXEC"}};
  }

  std::string Override(std::string_view rest) const {
    return fmt::format("RATELIMIT.OVERRIDE {} {} {}", name_, key_, rest);
  }

  Remedy WithRoomIfNeeded(Remedy remedy, int64_t new_limit) const {
    if (standing_.banned_ms == 0 && decision_.current <= new_limit - cost_) return remedy;
    const Remedy room = ForUsage().front();
    remedy.advice += " " + room.advice;
    remedy.commands.insert(remedy.commands.end(), room.commands.begin(), room.commands.end());
    return remedy;
  }

  const Limiter& limiter_;
  std::string name_;
  std::string key_;
  const KeyStanding& standing_;
  const LongDecision& decision_;
  int64_t cost_;
  Span period_;
  int64_t now_ms_;
};

}  // namespace

std::vector<Remedy> FindRemedies(const Limiter& limiter, std::string_view key, const Diagnosis& diagnosis,
                                 int64_t now_ms) {
  const Adviser adviser(limiter, key, diagnosis, now_ms);
  switch (diagnosis.cause) {
    case Cause::kLimit:
      return adviser.ForLimit();
    case Cause::kUsage:
    case Cause::kBan:
    case Cause::kHolds:
      return adviser.ForUsage();
    case Cause::kMaxKeys:
      return {adviser.ForMaxKeys()};
    case Cause::kMaxMemory:
      return {{"Raise max_memory in the config file, or set or raise max_disk, and reload."}};
    case Cause::kNone:
      // Only the next call knows whether such a key is throttled.
      if (limiter.facts().rate_in_request) return {adviser.Reset()};
      break;
  }
  return {};
}

}  // namespace hotkv::http
