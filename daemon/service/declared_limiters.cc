#include "daemon/service/declared_limiters.h"

#include <fmt/format.h>

#include <set>

#include "daemon/service/config_warnings.h"
#include "daemon/service/log.h"
#include "limiter/text.h"

namespace hotkv {

absl::Status CheckDeclaredLimiters(const Config& config, Registry& registry) {
  int64_t count = std::ssize(registry.limiters());
  for (const DeclaredLimiter& declared : config.limiters) {
    const Limiter* limiter = registry.Find(declared.name);
    if (limiter == nullptr && ++count > config.settings.max_limiters) {
      return absl::InvalidArgumentError(fmt::format("{}: limiter {} does not fit: ratelimit.max_limiters is {}",
                                                    declared.place, Quoted(declared.name),
                                                    config.settings.max_limiters));
    }
    if (limiter != nullptr && limiter->policy().algorithm != declared.policy.algorithm) {
      return absl::InvalidArgumentError(fmt::format(
          "{}: limiter.algo: {} is a {} and cannot become a {}: give it a new name, or take it out of the file and "
          "RATELIMIT.DROP it first",
          declared.place, Quoted(declared.name), NameOf(limiter->policy().algorithm),
          NameOf(declared.policy.algorithm)));
    }
  }
  return absl::OkStatus();
}

void ApplyDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation) {
  std::set<std::string_view> names;
  for (const DeclaredLimiter& declared : config.limiters) {
    names.insert(declared.name);
    if (Limiter* limiter = registry.Find(declared.name)) {
      limiter->Define(declared.policy, /*declared=*/true, operation);
    } else {
      registry.Create({.name = declared.name, .policy = declared.policy, .declared = true}, operation);
    }
  }
  for (const auto& [id, limiter] : registry.limiters()) {
    if (!limiter->definition().declared || names.contains(limiter->name())) continue;
    limiter->Define(limiter->policy(), /*declared=*/false, operation);
    Log(Severity::kWarning,
        fmt::format("limiter {} is no longer in the config; it stays until RATELIMIT.DROP", Quoted(limiter->name())));
  }
  for (const std::string& warning : FindConfigWarnings(config, &registry)) Log(Severity::kWarning, warning);
}

}  // namespace hotkv
