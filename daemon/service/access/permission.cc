#include "daemon/service/access/permission.h"

#include <fmt/format.h>

#include "limiter/base/text.h"

namespace hotkv {

std::string WhyOutOfScope(std::string_view user, const Scope& scope, std::string_view limiter) {
  if (scope.Has(limiter)) return {};
  return fmt::format("NOPERM User {} has no permissions to access the limiter {}", user, Quoted(limiter));
}

std::string WhyOutOfScope(std::string_view user, const Scope& scope, const LimiterCommand& command,
                          Arguments arguments) {
  if (!command.implied_name.empty()) return WhyOutOfScope(user, scope, command.implied_name);
  // The handlers of these two leave the other limiters out.
  if (command.cluster.routing == Routing::kMirror) return {};
  if (command.cluster.routing == Routing::kEvents) {
    for (size_t at = 3; at < arguments.size(); at += 2) {
      if (EqualsIgnoringCase(arguments[at - 1], "LIMITER") && !scope.Has(arguments[at]))
        return WhyOutOfScope(user, scope, arguments[at]);
    }
    return {};
  }
  const KeyPositions& names = command.info.keys;
  if (names.first == 0) return WhyNotWhole(user, scope, command.info.name);
  const auto [first, end] = names.RangeAmong(arguments.size());
  for (size_t at = first; at < end; at += static_cast<size_t>(names.step)) {
    if (!scope.Has(arguments[at])) return WhyOutOfScope(user, scope, arguments[at]);
  }
  return {};
}

std::string WhyNotWhole(std::string_view user, const Scope& scope, std::string_view command) {
  if (scope.is_whole()) return {};
  return fmt::format(
      "NOPERM User {} has no permissions to run the '{}' command, which needs a user without a list of limiters", user,
      command);
}

}  // namespace hotkv
