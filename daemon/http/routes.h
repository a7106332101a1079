#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "daemon/http/exchange.h"

namespace hotkv::http {

struct Endpoint {
  std::string_view path;
  // GET includes HEAD.
  std::string_view method;
  // Empty if it is open to all.
  std::optional<Role> role;
  void (*serve)(Exchange&);
  bool (*guard)(Exchange&) = nullptr;
  // They need no role.
  bool serves_proxies = false;
};

// Every path but those of the gates and of the status page's files. openapi.json describes each.
std::span<const Endpoint> Endpoints();

// Finds the request's handler, checks that the client may use it, and has it write exactly one response.
void Route(Exchange& exchange);

}  // namespace hotkv::http
