#include "tools/admin/diff/limiter_trial.h"

#include <absl/time/clock.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/service/declared/config_warnings.h"
#include "daemon/service/declared/declared_limiters.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/sweeper.h"
#include "tools/admin/diff/impact.h"
#include "tools/admin/remote/remote_pages.h"

namespace hotkv::admin {
namespace {

std::map<std::string_view, const Policy*> DeclaredPolicies(const Config& config) {
  std::map<std::string_view, const Policy*> policies;
  for (const DeclaredLimiter& limiter : config.limiters) policies[limiter.name] = &limiter.policy;
  return policies;
}

// The daemon goes on serving, with the policy that the limiter has.
void FindRevisionConflicts(const Config& config, Registry& applied, Findings& findings) {
  const int64_t revision = config.settings.cluster_revision;
  for (const auto& [name, policy, place] : config.limiters) {
    const Limiter* limiter = applied.Find(name);
    if (limiter == nullptr || Fulfils(limiter->policy(), policy)) continue;
    std::string why = WhyRevisionIsTaken(limiter->policy(), limiter->revision(), {policy, revision});
    if (limiter->revision() > revision)
      why = fmt::format("it is of revision {}, and the file only of {}: raise the revision", limiter->revision(),
                        revision);
    if (!why.empty()) findings.refused.insert(fmt::format("{}: limiter {}: {}", place, Quoted(name), why));
  }
}

}  // namespace

absl::Status LimiterTrial::ReadDefinitions(const Config& config) {
  const int64_t now_us = absl::ToUnixMicros(absl::Now());
  operation_.now = {.steady_us = now_us, .wall_us = now_us};
  const auto declared = DeclaredPolicies(config);
  std::map<std::string, Definition> definitions;
  RETURN_IF_ERROR(source_.VisitDefinitions([&](Limiter& part, const Operation& operation) {
    const std::string& name = part.name();
    Definition own = {.name = name, .policy = part.policy(), .owner = part.owner(), .revision = part.revision()};
    Definition& whole = definitions.try_emplace(name, own).first->second;
    // Of partitions that differ, one that has yet to change stands for all.
    if (declared.contains(name) && !Fulfils(own.policy, *declared.at(name))) std::swap(whole, own);
    AddWhatIsInUse(own.policy, whole.policy);
    if (part.has_old_keys() && HashesMoreIn(config, name)) old_limiters_[name];
    if (part.has_cold_rows()) NoteClosedUsage(part, operation);
  }));
  for (auto& [name, definition] : definitions) registry_.Create(std::move(definition), operation_);
  return absl::OkStatus();
}

void LimiterTrial::NoteClosedUsage(Limiter& piece, const Operation& operation) {
  ColdCounts& counts = counts_[piece.name()];
  if (!counts.keys_by_period.empty() || !piece.HasClosedUsage(operation)) return;
  // Cold usage in a key's own period counts as closed at any time.
  counts.keys_by_period[kFirstOwnMark] = 1;
  counts.keys_by_plan[std::string(ColdCounts::kUnanchored)] = 1;
}

absl::Status LimiterTrial::CountKeys(const Config& config) {
  std::set<std::string> names;
  for (const auto& [name, longest] : old_limiters_) names.insert(name);
  for (const DeclaredLimiter& declared : config.limiters) {
    const Limiter* limiter = registry_.Find(declared.name);
    if (limiter != nullptr && limiter->policy() != declared.policy) names.insert(declared.name);
  }
  RETURN_IF_ERROR(source_.VisitKeys(names, [this](Limiter& piece, const Operation& operation) {
    auto& by_plan = counts_[piece.name()].keys_by_plan;
    for (const Plan& plan : piece.policy().plans) by_plan[plan.name] += piece.CountKeysOn(plan.name);
    if (piece.sides() != nullptr)
      by_plan[std::string(ColdCounts::kAnchored)] += static_cast<int64_t>(piece.sides()->anchors().count());
    NoteClosedUsage(piece, operation);
    if (const auto old = old_limiters_.find(piece.name()); old != old_limiters_.end()) {
      Sweeper::SweepAll(piece, operation);
      old->second = std::max(old->second, FindLongestKey(piece));
    }
  }));
  for (auto& [name, counts] : counts_) registry_.Find(name)->set_cold_counts(&counts);
  return absl::OkStatus();
}

absl::Status LimiterTrial::Apply(const Config& config, std::map<std::string, std::string> strays, Findings& findings) {
  if (const absl::Status old = CheckOldKeys(config); !old.ok()) findings.refused.emplace(old.message());
  std::map<std::string, Policy> former;
  for (const auto& [id, limiter] : registry_.limiters()) former[limiter->name()] = limiter->policy();
  std::map<std::string, DeclarationResult> results;
  const auto take = [&](const std::string& name, const DeclarationResult& result) {
    if (result.before != result.after) results[name] = result;
    if (registry_.Find(name)->declared()) {
      findings.left_behind.insert(findings.left_behind.end(), result.warnings.begin(), result.warnings.end());
    } else if (results.contains(name)) {
      strays[name] = "is no longer in the config";
    }
  };
  findings.refused.merge(DeclareLimiters(config, registry_, operation_, take));
  FindRevisionConflicts(config, registry_, findings);
  findings.warnings = FindConfigWarnings(config, &registry_);

  std::set<std::string> names;
  for (const auto& [name, policy] : former) {
    if (strays.contains(name) || registry_.Find(name)->policy() != policy) names.insert(name);
  }
  std::map<std::string, Impact> impacts;
  RETURN_IF_ERROR(source_.VisitKeys(names, [&](Limiter& piece, const Operation& operation) {
    impacts[piece.name()].Add(piece, registry_.Find(piece.name())->policy(), operation);
  }));
  for (const auto& [name, result] : results) {
    std::string& text =
        findings.changes.emplace_back(ShowChange("limiter " + Quoted(name), result.before, result.after));
    if (former.contains(name) && registry_.Find(name)->policy() != former.at(name))
      text += "\n    " + impacts[name].ShowEffect();
  }
  for (const auto& [name, reason] : strays) {
    if (impacts[name].keys() == 0) continue;
    findings.left_behind.push_back(
        fmt::format("limiter {} {}, and has {}", Quoted(name), reason, impacts[name].ShowKeys()));
  }
  return absl::OkStatus();
}

}  // namespace hotkv::admin
