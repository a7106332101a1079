#pragma once

#include <string>
#include <variant>
#include <vector>

#include "daemon/config/settings.h"

namespace hotkv {

enum ExitCode : uint8_t { kExitOk = 0, kExitFailure = 1, kExitUsage = 2 };

struct CommandLine {
  struct Flag {
    const Setting* setting;
    // They have passed Setting::Set.
    std::vector<std::string> words;
    // If it came from the environment.
    std::string variable{};
  };

  std::string config_file;
  bool check_config = false;
  std::vector<Flag> flags{};
  std::vector<std::string> warnings{};
  Excuse excuse{};
};

// Reads the flags, and the environment variables that stand for them. Gives an exit code instead if it has printed the
// help, the version or an error.
std::variant<CommandLine, ExitCode> ReadCommandLine(int argc, const char* const* argv);

}  // namespace hotkv
