// Runs the shared RATELIMIT.* handlers on the engine's keys.
#pragma once

#include <span>

#include "daemon/commands/limiter_commands.h"
#include "daemon/valkey_module/engine.h"

namespace hotkv::valkey {

// Adds hotkv.max-limiters to CONFIG.
[[nodiscard]] bool RegisterSettings(engine::Context* context);

// Replies, and replicates what changed. The engine has checked the arity.
void RunCommand(const LimiterCommand& command, engine::Context* context, std::span<engine::String*> words) noexcept;

}  // namespace hotkv::valkey
