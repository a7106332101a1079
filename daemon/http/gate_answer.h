// A gate's response. It may reach the visitor, so of an error it has only the kind.
#pragma once

#include <string_view>

#include "daemon/http/gate_state.h"
#include "daemon/http/response.h"

namespace hotkv::http {

// For a request that got no decision.
void WriteOnError(Response& response, const Gate& gate, bool allowed, std::string_view error);

// For one that the gate's check has allowed, limited or forbidden. `error` is that of its first problem, if any.
// The operation is null if no limiter was needed.
void WriteVerdict(Response& response, const Gate& gate, std::string_view error, const Operation* operation);

}  // namespace hotkv::http
