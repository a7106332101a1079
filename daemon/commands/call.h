#pragma once

#include <string_view>

#include "daemon/commands/command_info.h"
#include "daemon/commands/reply.h"
#include "limiter/catalog.h"

namespace hotkv {

// All that a RATELIMIT.* handler sees. The number of arguments fits the command's arity.
struct Call {
  Arguments arguments;
  Catalog& catalog;
  const Operation& operation;
  Reply& reply;
  // Named when a declared limiter refuses a change.
  std::string_view config_file{};
};

}  // namespace hotkv
