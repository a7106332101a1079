#pragma once

#include <span>

#include "daemon/commands/limiter_commands.h"

namespace hotkv::valkey {

inline constexpr std::string_view kBadMessage = "ERR invalid message: this command is only for hotkvd";

void RunBatch(const Call& call);

// The commands of daemon/commands/front_messages.h.
std::span<const LimiterCommand> FrontCommands();

}  // namespace hotkv::valkey
