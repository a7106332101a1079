#pragma once

#include "daemon/config/config.h"

namespace hotkv {

// Reads the YAML file that envoy.config names, or all in that folder, into `config.envoy`, and declares a limiter for
// each of their limits. Throws ConfigError.
void ReadEnvoyFiles(Config& config);

}  // namespace hotkv
