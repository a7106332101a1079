#pragma once

#include <map>
#include <string>

#include "tests/model/model_limiter.h"

namespace hotkv {

// Runs a CHECK, CHECKALL, ADJUST, HOLD or SETTLE. Its limiters have been moved to its time.
Answer RunModelRequest(const ModelCommand& command, std::map<std::string, ModelLimiter>& limiters);

}  // namespace hotkv
