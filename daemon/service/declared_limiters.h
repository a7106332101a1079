#pragma once

#include <absl/status/status.h>

#include "daemon/config/config.h"
#include "limiter/registry.h"

namespace hotkv {

// Whether the config's limiters can take the place of those in the registry.
absl::Status CheckDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation);

// The check has passed, and the registry has the config's max_limiters. Usage is kept. A limiter that the config no
// longer declares becomes an ordinary one. Logs the config's warnings, some of which depend on the limiters that exist.
void ApplyDeclaredLimiters(const Config& config, Registry& registry, const Operation& operation);

}  // namespace hotkv
