#pragma once

#include "daemon/valkey_module/engine.h"

namespace hotkv::valkey {

// Starts the work that runs between commands, in slices: freeing idle keys, and telling replicas the time.
[[nodiscard]] bool StartUpkeep(engine::Context* context);

}  // namespace hotkv::valkey
