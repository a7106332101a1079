#pragma once

#include "daemon/valkey_module/engine.h"

namespace hotkv::valkey {

// RATELIMIT.APPLY name effect: what the AOF and replicas get in place of the commands that read a clock.
int RunEffectCommand(engine::Context* context, engine::String** words, int count);
// The same for RATELIMIT.APPLYEVENTS key update.
int RunEventUpdateCommand(engine::Context* context, engine::String** words, int count);

}  // namespace hotkv::valkey
