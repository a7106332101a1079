// Who may use what. A function that gives false has answered the request.
#pragma once

#include "daemon/http/exchange.h"

namespace hotkv::http {

// By HTTP's Basic scheme, with the config's users. While there are none, everyone may do anything.
bool RequireRole(Exchange& exchange, Role role);
// After RequireRole.
bool RequireLimiter(Exchange& exchange, std::string_view name);
bool RequireGate(Exchange& exchange, std::string_view name);

// Any web page can have a browser send a POST here, with the password that the status page was given.
bool RequireNoBrowser(Exchange& exchange);

// A web page can point its own domain at 127.0.0.1 and then read from it, which would get round protected mode.
bool RequireLocalName(Exchange& exchange);

}  // namespace hotkv::http
