#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "daemon/commands/limiter_commands.h"
#include "limiter/events/event_log.h"
#include "tests/model/memory_store.h"
#include "tests/model/node.h"

namespace hotkv::fuzz {

// Plays requests against real limiters and a store in memory. A request is a RATELIMIT.* command without that prefix,
// or one of: WAIT microseconds, STEP microseconds (of the wall clock alone), SAVE, FOLD and RESTART.
class Script final : private Fetched {
 public:
  Script();

  void Play(std::string_view requests);
  // Saves, loads, and requires that nothing was lost.
  void Restart();

  Node& node() { return *node_; }
  MemoryStore& store() { return store_; }

 private:
  void Start(int64_t wall_us);
  void Do(Arguments words);
  void MoveClocks(int64_t us, bool steady_too);
  void RunCommand(const LimiterCommand& command, Arguments words);

  FoundEvents EventsFor(const EventQuery& query) const override;

  mutable MemoryStore store_;
  EventLog events_;
  std::optional<Node> node_;
  // Empty after time has passed, so that a command, and not a portrait, is the first to see what has run out.
  std::optional<std::string> portrait_;
};

}  // namespace hotkv::fuzz
