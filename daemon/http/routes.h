#pragma once

#include "daemon/http/exchange.h"

namespace hotkv::http {

// Finds the request's handler, checks that the client may use it, and has it write exactly one response.
void Route(Exchange& exchange);

}  // namespace hotkv::http
