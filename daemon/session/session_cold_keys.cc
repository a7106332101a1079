// How a session gets the cold keys and events of its requests.

#include "daemon/session/session.h"

namespace hotkv {

bool Session::HasKeysAtHand(const Command& command, Arguments arguments) {
  const auto claim = [this](const Command& one, Arguments words) {
    if (one.of_limiter != nullptr) cold_.UseKeysOf(*one.of_limiter, words, scope_);
  };
  cold_.Rewind();
  transaction_&& command.info.name == "exec" ? transaction_->ForEach(claim) : claim(command, arguments);
  if (cold_.waiting()) answers_.Pause();
  if (cold_.error().empty()) return !cold_.waiting();

  const std::string error(cold_.error());
  Fail(command, arguments, transaction_ ? "EXECABORT Transaction discarded because of: " + error : error);
  return false;
}

// With cold keys, HasKeysAtHand comes next anyway.
bool Session::HasEventsAtHand(const Command& command, Arguments arguments) {
  const bool reads_events = transaction_ ? transaction_->reads_events() : command.of_limiter != nullptr;
  return !reads_events || has_cold_keys_ || HasKeysAtHand(command, arguments);
}

void Session::PrepareKeys(std::span<const Request> requests) {
  for (const auto& [first_argument, argument_count, rest_bytes, command] : requests) {
    const Arguments arguments = group_.parser_.arguments().subspan(first_argument, argument_count);
    if (command == nullptr || command->of_limiter == nullptr) continue;
    if (command->info.Takes(arguments.size()) && IsPermitted(*command, arguments))
      cold_.Prepare(*command->of_limiter, arguments);
  }
}

}  // namespace hotkv
