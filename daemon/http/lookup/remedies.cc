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
  Adviser(const Limiter& limiter, std::string_view key, const Diagnosis& diagnosis)
      : limiter_(limiter),
        name_(CommandWord(limiter.name())),
        key_(CommandWord(key)),
        standing_(diagnosis.standing),
        decision_(diagnosis.main().decision),
        cost_(diagnosis.main().cost) {}

  Remedy Reset() const {
    return {fmt::format("{} its usage{}.", standing_.banned_ms > 0 ? "Lift its ban and forget" : "Forget",
                        standing_.held.count > 0 ? ", which also ends its holds" : ""),
            {fmt::format("RATELIMIT.RESET {} {}", name_, key_)}};
  }

  // A period's usage may be what the customer is billed for, so it is better kept.
  std::vector<Remedy> ForUsage() const {
    if (!FactsOf(policy().algorithm).has_periods || standing_.override_limit) return {Reset()};
    const int64_t limit =
        SaturatingAdd(std::max(decision_.current, decision_.limit), std::max(cost_, decision_.limit / 10));
    // In whole minutes if it can be, so that the line does not change while someone selects it.
    const int64_t step_ms = decision_.reset_ms > kMinuteMs ? kMinuteMs : kSecondMs;
    const int64_t ttl_ms = std::min(kMaxWindowMs, DivideRoundingUp(decision_.reset_ms, step_ms) * step_ms);
    return {{"Raise its limit until the period ends, and keep its usage.",
             {Override(fmt::format("{} TTL {}", limit, FormatDuration(ttl_ms)))}},
            Reset()};
  }

  Remedy ForLimit() const {
    const Plan* plan = policy().FindPlan(standing_.plan);
    const int64_t beneath_override = plan != nullptr ? plan->limit : policy().limit;
    if (standing_.override_limit && beneath_override >= cost_) {
      return WithResetIfNeeded({"Take its override away.", {Override("DEFAULT")}}, beneath_override);
    }
    if (!standing_.override_limit && beneath_override == 0 && policy().limit >= cost_) {
      return WithResetIfNeeded({"Take it off its plan.", {fmt::format("RATELIMIT.ASSIGN {} DEFAULT {}", key_, name_)}},
                               policy().limit);
    }
    const int64_t limit = SaturatingAdd(decision_.current, cost_);
    return WithResetIfNeeded({standing_.override_limit ? "Replace its override by one that fits this cost, for a day."
                                                       : "Give it a limit that fits this cost, for a day.",
                              {Override(fmt::format("{} TTL 1d", limit))}},
                             limit);
  }

  // The id follows from its usage, so the line gives no more if it is sent twice.
  Remedy ForCredits() const {
    const int64_t start_ms = standing_.period.value_or(Span()).start_ms;
    return {"Give it credits for this cost.",
            {fmt::format("RATELIMIT.GRANT {} {} support-{}-{} {}", name_, key_, start_ms, decision_.current,
                         SaturatingAdd(cost_, standing_.held.units))}};
  }

  Remedy ForMaxKeys() const {
    if (limiter_.declared()) return {"Raise this limiter's max_keys in the config file, and reload."};
    Policy roomier = policy();
    roomier.max_keys = 2 * std::max(policy().max_keys, limiter_.key_count());
    return {"Make room for twice as many keys. This needs the admin role.", {DefineLine(limiter_.name(), roomier)}};
  }

 private:
  const Policy& policy() const { return limiter_.policy(); }
  std::string Override(std::string_view rest) const {
    return fmt::format("RATELIMIT.OVERRIDE {} {} {}", name_, key_, rest);
  }

  Remedy WithResetIfNeeded(Remedy remedy, int64_t new_limit) const {
    if (standing_.banned_ms == 0 && decision_.current <= new_limit - cost_) return remedy;
    const Remedy reset = Reset();
    remedy.advice += " " + reset.advice;
    remedy.commands.push_back(reset.commands.front());
    return remedy;
  }

  const Limiter& limiter_;
  std::string name_;
  std::string key_;
  const KeyStanding& standing_;
  const LongDecision& decision_;
  int64_t cost_;
};

}  // namespace

std::vector<Remedy> FindRemedies(const Limiter& limiter, std::string_view key, const Diagnosis& diagnosis) {
  const Adviser adviser(limiter, key, diagnosis);
  const KeyStanding& standing = diagnosis.standing;
  switch (diagnosis.cause) {
    case Cause::kLimit:
      if (limiter.policy().limit == 0 && diagnosis.recorded && standing.plan.empty() && !standing.override_limit) {
        return {adviser.ForCredits(), adviser.ForLimit()};
      }
      return {adviser.ForLimit()};
    case Cause::kUsage:
      return adviser.ForUsage();
    case Cause::kBan:
    case Cause::kHolds:
      return {adviser.Reset()};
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
