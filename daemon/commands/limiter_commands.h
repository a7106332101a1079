#pragma once

#include <span>

#include "daemon/commands/call.h"

namespace hotkv {

struct LimiterCommand {
  CommandInfo info;
  void (*run)(const Call& call) = nullptr;
  // Its second argument is a key of the limiter that its first one names, so a host can prefetch it.
  bool takes_key = false;
  // If not empty, the command names no limiter and always uses this one, so its key comes first. The module does not
  // have such a command.
  std::string_view implied_name{};
  // It may write to the audit trail.
  bool audited = info.flags.synced;

  // Where its keys stand. It follows from the command's description, so a new command cannot leave it out.
  enum class KeyPlace : uint8_t { kNone, kFirst, kAfterName, kAfterEachName };
  KeyPlace key_place = FindKeyPlace(info);
  static constexpr KeyPlace FindKeyPlace(const CommandInfo& of) {
    const auto is_key = [&of](size_t at) {
      return at < of.arguments.size() && of.arguments[at].name == "key" && of.arguments[at].token.empty();
    };
    if (is_key(0)) return KeyPlace::kFirst;
    if (is_key(1)) return KeyPlace::kAfterName;
    return of.keys.step > 1 ? KeyPlace::kAfterEachName : KeyPlace::kNone;
  }
};

// Every RATELIMIT.* command. The table is built at the first call, and stays where it is.
std::span<const LimiterCommand> LimiterCommands();

}  // namespace hotkv
