#pragma once

#include <string>

#include "limiter/limiter.h"

namespace hotkv::admin {

// What DUMP would give for this limiter at this moment, on a server with the module.
std::string RestorePayload(const Limiter& limiter, Now now);

}  // namespace hotkv::admin
