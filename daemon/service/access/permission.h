// What a user's list of limiters forbids. Each function gives the error with its kind, or no text.
#pragma once

#include <string>
#include <string_view>

#include "daemon/commands/limiter_commands.h"
#include "limiter/scope.h"

namespace hotkv {

// Whether or not there is such a limiter, so that the error does not tell.
std::string WhyOutOfScope(std::string_view user, const Scope& scope, std::string_view limiter);
// By the command's row. The number of arguments fits.
std::string WhyOutOfScope(std::string_view user, const Scope& scope, const LimiterCommand& command,
                          Arguments arguments);
// For a command that concerns the whole daemon.
std::string WhyNotWhole(std::string_view user, const Scope& scope, std::string_view command);

}  // namespace hotkv
