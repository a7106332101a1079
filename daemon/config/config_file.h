#pragma once

#include <absl/status/statusor.h>

#include "daemon/config/command_line.h"
#include "daemon/config/config.h"

namespace hotkv {

// The defaults, then the config file if there is one, then the environment and the flags. An error is one line, and
// holds no password.
absl::StatusOr<Config> LoadConfig(const CommandLine& line);

}  // namespace hotkv
