#pragma once

#include "daemon/valkey_module/engine.h"

namespace hotkv::module {

// Starts the work that runs between commands, in slices: freeing idle keys, and telling replicas the time.
[[nodiscard]] bool StartUpkeep(engine::Context* context);

}  // namespace hotkv::module
