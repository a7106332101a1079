#pragma once

#include <span>

#include "daemon/commands/limiter_commands.h"

namespace hotkv::valkey {

// The commands of daemon/commands/front_messages.h.
std::span<const LimiterCommand> FrontCommands();

}  // namespace hotkv::valkey
