// What is known about a command without running it. One row feeds dispatch, access control and COMMAND.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace hotkv {

// The command's name comes first.
using Arguments = std::span<const std::string_view>;

// Each may do all that the ones before it may.
enum class Role : uint8_t { kRead, kApp, kSupport, kAdmin };

struct ArgumentDoc {
  enum class Type : uint8_t { kKey, kString, kInteger, kDouble, kPureToken, kOneOf, kBlock };

  std::string_view name;
  Type type = Type::kString;
  std::string_view token{};
  bool optional = false;
  bool multiple = false;
  const ArgumentDoc* parts = nullptr;
  size_t part_count = 0;
};

constexpr ArgumentDoc Token(std::string_view word) { return {word, ArgumentDoc::Type::kPureToken, word}; }
constexpr ArgumentDoc OneOf(std::string_view name, std::span<const ArgumentDoc> parts, std::string_view token = {}) {
  return {.name = name,
          .type = ArgumentDoc::Type::kOneOf,
          .token = token,
          .parts = parts.data(),
          .part_count = parts.size()};
}
constexpr ArgumentDoc Block(std::string_view name, std::span<const ArgumentDoc> parts, std::string_view token = {}) {
  return {.name = name,
          .type = ArgumentDoc::Type::kBlock,
          .token = token,
          .parts = parts.data(),
          .part_count = parts.size()};
}
constexpr ArgumentDoc Optional(ArgumentDoc doc) {
  doc.optional = true;
  return doc;
}
constexpr ArgumentDoc Repeated(ArgumentDoc doc) {
  doc.multiple = true;
  return doc;
}

struct CommandFlags {
  bool write = false;
  bool readonly = false;
  bool fast = false;
  // The reply waits until everything so far is on the disk.
  bool synced = false;
  // It may run while the store loads.
  bool loading = false;
  // It may run before AUTH.
  bool no_auth = false;
  // MULTI runs it at once, or refuses it, instead of queueing it.
  bool unqueued = false;
  bool no_multi = false;
  // It may write to the audit trail.
  bool audited = false;
  // It asks whether a request may pass, so an error refuses that.
  bool asks = false;
  // It tells of all limiters' figures.
  bool reads_figures = false;
  // Only the module has it, for the daemons in front of it.
  bool internal = false;
};

// Where the routing keys, which are limiter names, stand among the arguments. A negative `last` counts from the end.
struct KeyPositions {
  int first = 0;
  int last = 0;
  int step = 0;

  // The place of the first, and the one after that of the last.
  std::pair<size_t, size_t> RangeAmong(size_t arguments) const {
    const int end = 1 + (last < 0 ? static_cast<int>(arguments) + last : last);
    return {static_cast<size_t>(first), static_cast<size_t>(end)};
  }
};

struct CommandInfo {
  // In lower case; a subcommand is "client|list".
  std::string_view name;
  // As in Redis, it counts the name, and -n means at least n.
  int arity = 0;
  CommandFlags flags{};
  Role role = Role::kRead;
  KeyPositions keys{};
  std::string_view group{};
  std::string_view summary{};
  std::span<const ArgumentDoc> arguments{};
  // The first version that had it.
  std::string_view since = "0.1.0";

  bool Takes(size_t count) const {
    return arity < 0 ? count >= static_cast<size_t>(-arity) : count == static_cast<size_t>(arity);
  }
};

constexpr CommandInfo Since(std::string_view version, CommandInfo info) {
  info.since = version;
  return info;
}

inline std::string WrongArgumentCount(std::string_view command) {
  return "ERR wrong number of arguments for '" + std::string(command) + "' command";
}

}  // namespace hotkv
