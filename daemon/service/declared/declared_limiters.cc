#include "daemon/service/declared/declared_limiters.h"

#include <fmt/format.h>

#include <functional>
#include <set>
#include <utility>

#include "daemon/service/declared/config_warnings.h"
#include "daemon/service/logs/audit_trail.h"
#include "daemon/service/logs/log.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

// `others` is the count of limiters beside it. Empty if the limiter can be declared.
std::string WhyNotDeclared(const Config& config, const DeclaredLimiter& declared, Registry& registry, size_t others,
                           const Operation& operation) {
  Limiter* limiter = registry.Find(declared.name);
  const Settings& settings = config.settings;
  if (limiter == nullptr && !settings.has_cluster() && std::cmp_greater_equal(others, settings.max_limiters)) {
    return fmt::format("{}: limiter {} does not fit: ratelimit.max_limiters is {}", declared.place,
                       Quoted(declared.name), settings.max_limiters);
  }
  if (limiter == nullptr || limiter->revision() > settings.cluster_revision) return "";
  const std::optional<std::string> conflict = FindDeclarationConflict(*limiter, declared.policy, operation);
  return conflict ? declared.place + ": " + *conflict : "";
}

}  // namespace

absl::Status CheckDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation) {
  size_t count = registry.limiters().size();
  for (const DeclaredLimiter& declared : config.limiters) {
    const std::string why = WhyNotDeclared(config, declared, registry, count, operation);
    if (!why.empty()) return absl::InvalidArgumentError(why);
    if (registry.Find(declared.name) == nullptr) ++count;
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

void ReportUnapplied(Service& service, std::set<std::string> causes) {
  for (const std::string& cause : causes) {
    if (!service.unapplied.contains(cause)) Log(Severity::kError, "serving without a part of the config: " + cause);
  }
  if (causes.empty() && !service.unapplied.empty()) Log(Severity::kInfo, "all of the config is in force now");
  service.unapplied = std::move(causes);
}

std::set<std::string> DeclareLimiters(
    const Config& config, Registry& registry, const Operation& operation,
    absl::FunctionRef<void(const std::string& name, const DeclarationResult&)> report) {
  const auto apply = [&](const std::string& name, std::optional<Policy> policy) {
    const std::optional<DeclarationResult> result =
        Declare(registry, name, {std::move(policy), config.settings.cluster_revision}, operation);
    HOTKV_ASSERT(result.has_value());
    report(name, *result);
  };
  std::set<std::string> causes;
  for (const DeclaredLimiter& declared : config.limiters) {
    std::string why = WhyNotDeclared(config, declared, registry, registry.limiters().size(), operation);
    if (why.empty()) {
      apply(declared.name, declared.policy);
    } else {
      causes.insert(std::move(why));
    }
  }
  for (const std::string& name : FindAbandonedLimiters(config, registry)) apply(name, std::nullopt);
  return causes;
}

void ApplyDeclaredLimiters(Service& service, const Operation& operation) {
  const Config& config = service.config;
  Registry& registry = service.registry();
  ReportUnapplied(service,
                  DeclareLimiters(config, registry, operation, std::bind_front(ReportDeclaration, std::cref(config))));
  for (const std::string& warning : FindConfigWarnings(config, &registry)) Log(Severity::kWarning, warning);
}

}  // namespace hotkv
