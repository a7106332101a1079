#pragma once

#include <absl/status/statusor.h>

#include "daemon/config/config.h"
#include "limiter/limiter.h"

namespace hotkv {

// Reads the YAML file that envoy.config names, or all in that folder, into `config.envoy`, and declares the limiters
// that count for them. Throws ConfigError.
void ReadEnvoyFiles(Config& config);

// Together they read Envoy's files again, and leave the rest of a config as it is. Its warnings are not repeated.
Config WithoutEnvoyFiles(Config config);
absl::StatusOr<Config> WithEnvoyFiles(Config config);

// The limit that Envoy's port brings for this key of a limiter. Empty if it brings none, or the key is a digest.
std::optional<int64_t> FindEnvoyLimit(const DeclaredEnvoy& envoy, const Limiter& limiter, std::string_view key);

}  // namespace hotkv
