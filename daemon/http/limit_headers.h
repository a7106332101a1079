// What a gate's response tells a visitor of its limits. The gate's check holds the decisions.
#pragma once

#include <cstdint>

#include "daemon/http/gate_state.h"
#include "daemon/http/response.h"

namespace hotkv::http {

// RateLimit, RateLimit-Policy and X-RateLimit-*. Shadow limiters are left out, so there may be none.
void WriteLimitHeaders(Response& response, const Gate& gate, const Operation& operation);

// The longest wait of the parts that refuse, in seconds, rounded up.
int64_t RetryAfterSeconds(const Gate& gate, const Operation& operation);

}  // namespace hotkv::http
