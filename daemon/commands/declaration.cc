#include "daemon/commands/declaration.h"

#include <algorithm>

#include "daemon/commands/audit.h"
#include "daemon/commands/policy_words.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

std::string DescribeDeclared(const Limiter* limiter) {
  if (limiter == nullptr) return std::string(kNothingToAudit);
  return AuditText(*limiter) + (limiter->owner() == Owner::kAdmin ? " (not declared)" : "");
}

// What has left the file stays while it has keys. Each such part adds a warning.
Policy WithWhatIsInUse(Policy policy, Limiter& limiter, const Operation& operation,
                       std::vector<std::string>& warnings) {
  const std::string name = Quoted(limiter.name());
  for (const Plan& plan : limiter.policy().plans) {
    const int64_t keys = limiter.CountKeysOn(plan.name);
    if (keys == 0 || policy.FindPlan(plan.name) != nullptr) continue;
    policy.plans.push_back(plan);
    warnings.push_back("plan " + Quoted(plan.name) + " of limiter " + name +
                       " is no longer in the config; it stays while it has keys, of which there are " +
                       std::to_string(keys));
  }
  if (!policy.keep && limiter.HasClosedUsage(operation)) {
    policy.keep = limiter.policy().keep;
    warnings.push_back("limiter " + name +
                       " no longer has 'keep' in the config; its closed periods stay until keep = 0 throws them away");
  }
  const int64_t kept = limiter.policy().keep.value_or(0);
  if (policy.keep && *policy.keep < kept && policy.HasSamePeriods(limiter.policy()) &&
      limiter.HasClosedUsage(operation)) {
    warnings.push_back("limiter " + name + " has its 'keep' lowered from " + std::to_string(kept) + " to " +
                       std::to_string(*policy.keep) +
                       "; older periods are thrown away in a day, unless you put the number back");
  }
  return policy;
}

}  // namespace

std::optional<std::string> FindDeclarationConflict(Limiter& limiter, const Policy& policy, const Operation& operation) {
  if (limiter.policy().algorithm != policy.algorithm) {
    return "limiter.algo: " + Quoted(limiter.name()) + " is a " + std::string(limiter.facts().name) +
           " and cannot become a " + std::string(NameOf(policy.algorithm)) +
           ": give it a new name, or take it out of the file and RATELIMIT.DROP it first";
  }
  std::vector<std::string> warnings;
  const Policy whole = WithWhatIsInUse(policy, limiter, operation, warnings);
  std::optional<std::string> fault = FindFault(whole);
  if (fault) *fault += ", with those that have left the file and still have keys";
  if (!fault) fault = limiter.FindConflict(whole, operation);
  return fault ? std::optional("limiter " + Quoted(limiter.name()) + ": " + *fault) : std::nullopt;
}

bool Fulfils(Policy policy, const Policy& declared) {
  std::erase_if(policy.plans, [&](const Plan& plan) { return declared.FindPlan(plan.name) == nullptr; });
  if (!declared.keep) policy.keep.reset();
  return policy == declared;
}

std::string WhyRevisionIsTaken(const Policy& policy, int64_t revision, const Declaration& declaration) {
  if (!declaration.policy || revision == 0 || revision != declaration.revision || Fulfils(policy, *declaration.policy))
    return "";
  return "another file of revision " + std::to_string(revision) + " has declared it differently: raise the revision";
}

std::optional<DeclarationResult> Declare(Catalog& catalog, const std::string& name, const Declaration& declaration,
                                         const Operation& operation) {
  const auto& [policy, revision] = declaration;
  Limiter* limiter = catalog.Find(name);
  DeclarationResult result = {.before = DescribeDeclared(limiter)};
  if (limiter == nullptr && policy) {
    limiter =
        catalog.Create({.name = name, .policy = *policy, .owner = Owner::kConfig, .revision = revision}, operation);
    if (limiter == nullptr) return std::nullopt;
  } else if (limiter != nullptr && limiter->declared() && revision > 0 && limiter->revision() == revision) {
    if (!policy || (*policy != limiter->policy() && Fulfils(limiter->policy(), *policy))) {
      result.warnings.push_back("limiter " + Quoted(name) +
                                " keeps what this config leaves out, since its revision is " +
                                std::to_string(revision) + " already");
    }
  } else if (limiter != nullptr && limiter->revision() <= revision) {
    limiter->set_revision(revision);
    limiter->Define(policy ? WithWhatIsInUse(*policy, *limiter, operation, result.warnings) : limiter->policy(),
                    policy ? Owner::kConfig : Owner::kAdmin, operation);
    // Those of Envoy's files go by themselves.
    if (!policy && !name.starts_with(kEnvoyLimiterMark)) {
      result.warnings.push_back("limiter " + Quoted(name) +
                                " is no longer in the config; it stays until RATELIMIT.DROP");
    }
  }
  result.after = DescribeDeclared(limiter);
  return result;
}

size_t FindLongestKey(const Limiter& limiter) {
  size_t longest = 0;
  const auto measure = [&longest](std::string_view key) { longest = std::max(longest, key.size()); };
  for (const auto& [key, record] : limiter.overrides()) measure(key);
  uint64_t hash = 0;
  do {
    const uint64_t last = limiter.PageEnd(hash);
    limiter.keys().VisitShard(hash, [&](const Entry& entry) { measure(entry.key.view()); }, last);
    limiter.VisitSideRecords(hash, [&](std::string_view key, const SideRecord& /*record*/) { measure(key); });
    hash = last + 1;
  } while (hash != 0);
  return longest;
}

}  // namespace hotkv
