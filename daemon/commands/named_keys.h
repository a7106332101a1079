// Which keys a command names, so that a host can bring them into memory before it runs.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>

#include "daemon/commands/limiter_commands.h"
#include "limiter/request.h"

namespace hotkv {

// Calls `visit` with the limiter's name and the key, for at least each key that the handler can get to. The number of
// arguments fits the command's arity, but they are not checked otherwise.
template <typename Visit>
void ForEachNamedKey(const LimiterCommand& command, Arguments arguments, Visit visit) {
  using enum LimiterCommand::KeyPlace;
  if (command.key_place == kAfterName) {
    if (arguments.size() > 2) visit(arguments[1], arguments[2]);
  } else if (!command.implied_name.empty()) {
    visit(command.implied_name, arguments[1]);
  } else if (command.key_place != kNone) {
    const auto [first, end] = command.info.keys.RangeAmong(arguments.size());
    const auto step = static_cast<size_t>(command.info.keys.step);
    for (size_t name = first; name < std::min(end, first + (step * kMaxParts)); name += step) {
      visit(arguments[name], arguments[command.key_place == kFirst ? 1 : name + 1]);
    }
  }
}

// Empty if it is no cursor of KEYS.
inline std::optional<uint64_t> ParseKeysCursor(std::string_view text) {
  uint64_t cursor = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), cursor);
  return error == std::errc() && end == text.end() ? std::optional(cursor) : std::nullopt;
}

}  // namespace hotkv
