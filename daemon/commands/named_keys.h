// Which keys and id a command names, so that a host can route it, and bring them into memory before it runs. The number
// of arguments fits the command's arity, but they are not checked otherwise.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>

#include "daemon/commands/limiter_commands.h"
#include "limiter/base/text.h"
#include "limiter/requests/request.h"

namespace hotkv {

// Calls `visit` with the limiter's name and the key, for at least each key that the handler can get to, but for
// those of a slice.
template <typename Visit>
void ForEachNamedKey(const LimiterCommand& command, Arguments arguments, Visit visit) {
  if (command.key_place <= KeyPlace::kSlice) return;
  if (!command.implied_name.empty()) return visit(command.implied_name, arguments[1]);
  const auto [first, end] = command.info.keys.RangeAmong(arguments.size());
  const auto step = static_cast<size_t>(command.info.keys.step);
  for (size_t name = first; name < std::min(end, first + (step * kMaxParts)); name += step) {
    const size_t key = command.key_place == KeyPlace::kFirst ? 1 : name + 1;
    if (key < arguments.size()) visit(arguments[name], arguments[key]);
  }
}

// Empty if it has none.
inline std::string_view FindId(const LimiterCommand& command, Arguments arguments) {
  if (command.cluster.retry == Retry::kById) return arguments[1];
  if (command.cluster.retry != Retry::kByIdOption) return {};
  // Options come in pairs, behind the last key. A name or a key may be "ID" too.
  const auto [first, end] = command.info.keys.RangeAmong(arguments.size());
  const size_t last_key = end - ((end - 1 - first) % static_cast<size_t>(command.info.keys.step));
  for (size_t at = arguments.size() - 2; at > last_key; at -= 2) {
    const std::string_view word = arguments[at];
    if (word.size() == 2 && (word == "ID" || EqualsIgnoringCase(word, "ID"))) return arguments[at + 1];
  }
  return {};
}

// Empty if it is no cursor of KEYS.
inline std::optional<uint64_t> ParseKeysCursor(std::string_view text) {
  uint64_t cursor = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), cursor);
  return error == std::errc() && end == text.end() ? std::optional(cursor) : std::nullopt;
}

}  // namespace hotkv
