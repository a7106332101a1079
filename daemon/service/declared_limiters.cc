#include "daemon/service/declared_limiters.h"

#include <fmt/format.h>

#include <set>

#include "daemon/service/audit_trail.h"
#include "daemon/service/config_warnings.h"
#include "daemon/service/log.h"
#include "limiter/text.h"

namespace hotkv {

absl::Status CheckDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation) {
  int64_t count = std::ssize(registry.limiters());
  for (const DeclaredLimiter& declared : config.limiters) {
    Limiter* limiter = registry.Find(declared.name);
    if (limiter == nullptr && !config.settings.has_cluster() && ++count > config.settings.max_limiters) {
      return absl::InvalidArgumentError(fmt::format("{}: limiter {} does not fit: ratelimit.max_limiters is {}",
                                                    declared.place, Quoted(declared.name),
                                                    config.settings.max_limiters));
    }
    if (limiter == nullptr || limiter->revision() > config.settings.cluster_revision) continue;
    if (const std::optional<std::string> conflict = FindDeclarationConflict(*limiter, declared.policy, operation)) {
      return absl::InvalidArgumentError(declared.place + ": " + *conflict);
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> FindAbandonedLimiters(const Config& config, const Registry& registry) {
  std::set<std::string_view> declared;
  for (const DeclaredLimiter& limiter : config.limiters) declared.insert(limiter.name);
  std::vector<std::string> names;
  for (const auto& [id, limiter] : registry.limiters()) {
    if (limiter->declared() && !declared.contains(limiter->name())) names.push_back(limiter->name());
  }
  return names;
}

void ReportDeclaration(const Config& config, std::string_view name, const DeclarationResult& result) {
  const AuditEntry entry = {.action = "CONFIG", .name = name, .before = result.before, .after = result.after};
  if (entry.before != entry.after) WriteToAuditTrail(ActorOf(config), entry);
  for (const std::string& warning : result.warnings) Log(Severity::kWarning, warning);
}

void ApplyDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation) {
  const auto apply = [&](const std::string& name, const Declaration& declaration) {
    const std::optional<DeclarationResult> result = Declare(registry, name, declaration, operation);
    HOTKV_ASSERT(result.has_value());
    ReportDeclaration(config, name, *result);
  };
  for (const DeclaredLimiter& declared : config.limiters) apply(declared.name, {declared.policy});
  for (const std::string& name : FindAbandonedLimiters(config, registry)) apply(name, {});
  for (const std::string& warning : FindConfigWarnings(config, &registry)) Log(Severity::kWarning, warning);
}

}  // namespace hotkv
