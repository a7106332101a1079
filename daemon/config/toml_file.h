#pragma once

#include <toml++/toml.h>

#include <string>

namespace hotkv {

// Throws a ConfigError, which names the line and quotes no password.
toml::table ReadTomlFile(const std::string& file);

}  // namespace hotkv
