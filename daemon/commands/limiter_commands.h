#pragma once

#include <span>

#include "daemon/commands/call.h"

namespace hotkv {

struct LimiterCommand {
  CommandInfo info;
  void (*run)(const Call& call) = nullptr;
  // Its second argument is a key of the limiter that its first one names, so a host can prefetch it.
  bool takes_key = false;
  // If not empty, the command names no limiter and always uses this one, so its key comes first. The module does not
  // have such a command.
  std::string_view implied_name{};
  // It may write to the audit trail.
  bool audited = info.flags.synced;
};

// Every RATELIMIT.* command. The table is built at the first call, and stays where it is.
std::span<const LimiterCommand> LimiterCommands();

}  // namespace hotkv
