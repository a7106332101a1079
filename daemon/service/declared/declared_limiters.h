#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/declaration.h"
#include "daemon/service/service.h"

namespace hotkv {

// Whether the config's limiters can take the place of those in the registry.
absl::Status CheckDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation);

// Declares each limiter that passes the check, and lets go of those that the config no longer has. Returns why the
// others stay as they are.
std::set<std::string> DeclareLimiters(
    const Config& config, Registry& registry, const Operation& operation,
    absl::FunctionRef<void(const std::string& name, const DeclarationResult&)> report);

// The registry has the config's max_limiters. Usage is kept. A limiter that fails the check stays as it is, and one
// that the config no longer declares becomes an ordinary one. Logs the config's warnings, some of which depend on the
// limiters that exist.
void ApplyDeclaredLimiters(Service& service, const Operation& operation);

// Sets Service::unapplied, and logs what has changed.
void ReportUnapplied(Service& service, std::set<std::string> causes);

// Those that a config file owns, and that this one does not have.
std::vector<std::string> FindAbandonedLimiters(const Config& config, const Registry& registry);
// To the audit trail and the log.
void ReportDeclaration(const Config& config, std::string_view name, const DeclarationResult& result);

}  // namespace hotkv
