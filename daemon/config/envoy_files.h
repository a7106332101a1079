#pragma once

#include "daemon/config/config.h"

namespace hotkv {

// Reads the YAML file that envoy.config names, or all in that folder, into `config.envoy`, and declares the limiters
// that count for them. Throws ConfigError.
void ReadEnvoyFiles(Config& config);

}  // namespace hotkv
