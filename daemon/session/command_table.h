#pragma once

#include <array>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/limiter_commands.h"
#include "daemon/service/answer_queue.h"
#include "daemon/service/health/stats.h"

namespace hotkv {

class Session;

// A command that concerns the connection or the daemon, and no limiter.
struct ServerCommand {
  CommandInfo info;
  // Null if it does nothing without a subcommand.
  void (*run)(Session& session, Arguments arguments) = nullptr;
};

// Each lists its subcommands after the command that they belong to.
std::span<const ServerCommand> ClientCommands();
std::span<const ServerCommand> CommandCommands();
std::span<const ServerCommand> ConnectionCommands();
std::span<const ServerCommand> ServerCommands();
std::span<const ServerCommand> TransactionCommands();

struct Command {
  CommandInfo info;
  Need need = Need::kNothing;
  // How long it may wait before it runs.
  int64_t patience_us = AnswerQueue::kUnboundedUs;
  // At most one is set.
  const LimiterCommand* of_limiter = nullptr;
  const ServerCommand* of_server = nullptr;
  Stats::OfCommand* stats = nullptr;
  // Roughly the most time that it takes, counted in checks.
  size_t work = 1;
  // The same command right after it needs no new admission.
  bool may_repeat = false;
  // It is EVENTS, or an EXEC, which may have one.
  bool may_read_events = false;
  std::vector<const Command*> subcommands{};

  bool is_subcommand() const { return info.name.find('|') != std::string_view::npos; }
};

// Every command, by name in any letter case.
class CommandTable {
 public:
  using ByName = std::map<std::string, Command, std::less<>>;

  explicit CommandTable(Stats& stats);
  CommandTable(const CommandTable&) = delete;
  CommandTable& operator=(const CommandTable&) = delete;

  // Null for an unknown command. For an unknown subcommand it is the command itself.
  const Command* Resolve(Arguments arguments) {
    return last_->command != nullptr && SameBytes(arguments[0], last_->letters) ? last_->command : Search(arguments);
  }
  const Command* Find(std::string_view name) const;
  const ByName& all() const { return commands_; }

 private:
  struct Spelling {
    const Command* command = nullptr;
    std::string letters;
  };

  [[gnu::noinline]] const Command* Search(Arguments arguments);

  ByName commands_;
  // Most requests name one of a few commands, in the same letters each time.
  std::array<Spelling, 32> spellings_;
  Spelling* last_ = spellings_.data();
};

}  // namespace hotkv
