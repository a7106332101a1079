#include "daemon/service/declared_limiters.h"

#include <fmt/format.h>

#include <set>

#include "daemon/commands/policy_words.h"
#include "daemon/service/audit_trail.h"
#include "daemon/service/config_warnings.h"
#include "daemon/service/log.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

std::string DescribeLimiter(const Limiter& limiter) {
  return PolicyText(limiter.policy()) + (limiter.declared() ? "" : " (not declared)");
}

// What has left the file stays while it has keys. Each such part adds a warning.
Policy WithWhatIsInUse(Policy policy, Limiter& limiter, const Operation& operation,
                       std::vector<std::string>& warnings) {
  for (const Plan& plan : limiter.policy().plans) {
    const size_t keys = limiter.limits().plans().CountKeysOn(plan.name);
    if (keys == 0 || policy.FindPlan(plan.name) != nullptr) continue;
    policy.plans.push_back(plan);
    warnings.push_back(fmt::format(
        "plan {} of limiter {} is no longer in the config; it stays while it has keys, of which there are {}",
        Quoted(plan.name), Quoted(limiter.name()), keys));
  }
  if (!policy.keep && limiter.HasClosedUsage(operation)) {
    policy.keep = limiter.policy().keep;
    warnings.push_back(fmt::format(
        "limiter {} no longer has 'keep' in the config; its closed periods stay until keep = 0 throws them away",
        Quoted(limiter.name())));
  }
  return policy;
}

}  // namespace

absl::Status CheckDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation) {
  int64_t count = std::ssize(registry.limiters());
  for (const DeclaredLimiter& declared : config.limiters) {
    Limiter* limiter = registry.Find(declared.name);
    if (limiter == nullptr && ++count > config.settings.max_limiters) {
      return absl::InvalidArgumentError(fmt::format("{}: limiter {} does not fit: ratelimit.max_limiters is {}",
                                                    declared.place, Quoted(declared.name),
                                                    config.settings.max_limiters));
    }
    if (limiter == nullptr) continue;
    if (limiter->policy().algorithm != declared.policy.algorithm) {
      return absl::InvalidArgumentError(fmt::format(
          "{}: limiter.algo: {} is a {} and cannot become a {}: give it a new name, or take it out of the file and "
          "RATELIMIT.DROP it first",
          declared.place, Quoted(declared.name), NameOf(limiter->policy().algorithm),
          NameOf(declared.policy.algorithm)));
    }
    std::vector<std::string> warnings;
    const Policy policy = WithWhatIsInUse(declared.policy, *limiter, operation, warnings);
    std::optional<std::string> fault = FindFault(policy);
    if (fault) *fault += ", with those that have left the file and still have keys";
    if (!fault) fault = limiter->FindConflict(policy, operation);
    if (fault)
      return absl::InvalidArgumentError(
          fmt::format("{}: limiter {}: {}", declared.place, Quoted(declared.name), *fault));
  }
  return absl::OkStatus();
}

void ApplyDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation) {
  std::set<std::string_view> names;
  std::vector<std::string> warnings;
  for (const DeclaredLimiter& declared : config.limiters) {
    names.insert(declared.name);
    AuditEntry entry = {.action = "CONFIG", .name = declared.name};
    Limiter* limiter = registry.Find(declared.name);
    if (limiter != nullptr) {
      entry.before = DescribeLimiter(*limiter);
      limiter->Define(WithWhatIsInUse(declared.policy, *limiter, operation, warnings), /*declared=*/true, operation);
    } else {
      limiter = registry.Create({.name = declared.name, .policy = declared.policy, .declared = true}, operation);
    }
    HOTKV_ASSERT(limiter != nullptr);
    entry.after = DescribeLimiter(*limiter);
    if (entry.before != entry.after) WriteToAuditTrail(ActorOf(config), entry);
  }
  for (const auto& [id, limiter] : registry.limiters()) {
    if (!limiter->declared() || names.contains(limiter->name())) continue;
    const std::string before = DescribeLimiter(*limiter);
    limiter->Define(limiter->policy(), /*declared=*/false, operation);
    WriteToAuditTrail(
        ActorOf(config),
        {.action = "CONFIG", .name = limiter->name(), .before = before, .after = DescribeLimiter(*limiter)});
    Log(Severity::kWarning,
        fmt::format("limiter {} is no longer in the config; it stays until RATELIMIT.DROP", Quoted(limiter->name())));
  }
  for (const std::string& warning : warnings) Log(Severity::kWarning, warning);
  for (const std::string& warning : FindConfigWarnings(config, &registry)) Log(Severity::kWarning, warning);
}

}  // namespace hotkv
