#include "daemon/commands/lookahead.h"

#include <algorithm>

#include "limiter/bytes.h"
#include "limiter/request.h"

namespace hotkv {
namespace {

// An id is a command's first argument, or else the value of an option.
std::string_view IdAmong(const CommandInfo& command, Arguments arguments) {
  if (SameBytes(command.arguments.front().name, "id")) return arguments[1];
  for (size_t end = arguments.size(); end > 4; end -= 2) {
    if (SameBytes(arguments[end - 2], "ID") || SameBytes(arguments[end - 2], "id")) return arguments[end - 1];
  }
  return {};
}

}  // namespace

[[gnu::flatten]] void AddLookaheadOfParts(const CommandInfo& command, Arguments arguments,
                                          std::vector<Lookahead>& ahead) {
  if (!command.Takes(arguments.size())) return;
  const std::string_view id = IdAmong(command, arguments);
  if (id.size() > kMaxIdBytes) return;
  const auto [first, last, step] = command.keys;
  const int most =
      std::min(last < 0 ? static_cast<int>(arguments.size()) + last : last, first + (step * int{kMaxParts}));
  for (int name = first; name <= most; name += step) {
    const Arguments part = arguments.subspan(static_cast<size_t>(name));
    ahead.emplace_back(part[0], part[1], id);
  }
}

}  // namespace hotkv
