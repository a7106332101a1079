#pragma once

#include "daemon/valkey_module/engine.h"

namespace hotkv::valkey {

// Gives the engine every row of the shared command table, and the effect command, with their documentation.
[[nodiscard]] bool RegisterCommands(engine::Context* context);

}  // namespace hotkv::valkey
