// How a session gets the cold keys and events of its requests.

#include "daemon/commands/named_keys.h"
#include "daemon/session/session.h"

namespace hotkv {

// It takes their limiters and hashes from the prefetch, and stops at a command that could give a name to another
// limiter.
[[gnu::flatten]] size_t Session::UseLeadingKeys(std::span<const Request> requests) {
  if (transaction_ || !whole_role_) return 0;
  std::span<const Lookahead> ahead = group_.lookahead_;
  size_t count = 0;
  bool at_hand = true;
  const auto use = [&](std::string_view name, std::string_view key) {
    at_hand = at_hand && !ahead.empty() && ahead[0].name.data() == name.data() && ahead[0].key.data() == key.data() &&
              ahead[0].limiter != nullptr && cold_.UseIfInMemory(*ahead[0].limiter, {key, ahead[0].hash});
    if (at_hand) ahead = ahead.subspan(1);
  };
  for (const auto& [first_argument, argument_count, rest_bytes, command] : requests) {
    const LimiterCommand* of_keys = command != nullptr ? command->of_limiter : nullptr;
    if (of_keys == nullptr || of_keys->cluster.routing != Routing::kByKey || !command->info.Takes(argument_count))
      break;
    ForEachNamedKey(*of_keys, group_.parser_.arguments().subspan(first_argument, argument_count), use);
    if (!at_hand) break;
    ++count;
  }
  if (count > 0) cold_.Rewind();
  return count;
}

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
  if (!cold_.waiting()) return;
  for (const auto& [first_argument, argument_count, rest_bytes, command] : requests) {
    const Arguments arguments = group_.parser_.arguments().subspan(first_argument, argument_count);
    if (command == nullptr || command->of_limiter == nullptr) continue;
    if (command->info.Takes(arguments.size()) && IsPermitted(*command, arguments))
      cold_.Prepare(*command->of_limiter, arguments);
  }
}

}  // namespace hotkv
