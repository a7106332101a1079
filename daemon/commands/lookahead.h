// Which keys and ids a command will ask for, so that a host can prefetch them. The arguments are not checked yet, and
// a wrong guess only wastes a prefetch.
#pragma once

#include <vector>

#include "daemon/commands/limiter_commands.h"
#include "limiter/registry.h"

namespace hotkv {

void AddLookaheadOfParts(const CommandInfo& command, Arguments arguments, std::vector<Lookahead>& ahead);

// Adds one for each of the command's keys.
inline void AddLookahead(const LimiterCommand& command, Arguments arguments, std::vector<Lookahead>& ahead) {
  if (command.takes_key && arguments.size() == 3) {
    ahead.emplace_back(arguments[1], arguments[2]);
  } else if (!command.implied_name.empty()) {
    if (arguments.size() > 1) ahead.emplace_back(command.implied_name, arguments[1]);
  } else if (command.takes_key || command.info.keys.step > 1) {
    AddLookaheadOfParts(command.info, arguments, ahead);
  }
}

}  // namespace hotkv
