#include "daemon/session/command_table.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "limiter/base/text.h"

namespace hotkv {
namespace {

Need NeedOf(const CommandFlags& flags) {
  if (flags.synced) return Need::kSave;
  // A write that is not fast decides for itself whether its reply waits for the disk.
  if (flags.write && flags.fast) return Need::kCharge;
  return flags.loading ? Need::kNothing : Need::kRead;
}

}  // namespace

CommandTable::CommandTable(Stats& stats) {
  const auto add = [this, &stats](const CommandInfo& info) -> Command& {
    const std::string name(info.name);
    Command& command = commands_[name] = {.info = info, .need = NeedOf(info.flags), .stats = &stats.commands[name]};
    if (command.is_subcommand()) commands_.at(name.substr(0, name.find('|'))).subcommands.push_back(&command);
    return command;
  };
  for (const LimiterCommand& row : LimiterCommands()) {
    Command& command = add(row.info);
    command.of_limiter = &row;
    command.may_read_events = row.cluster.routing == Routing::kEvents;
    command.may_repeat = !command.may_read_events;
    if (!row.info.flags.fast && !row.info.flags.write) command.work = 32;
    // These may look at a few thousand keys or events.
    if (row.cluster.routing == Routing::kByCursor || command.may_read_events) command.work = 1024;
  }
  for (const auto rows :
       {ClientCommands(), CommandCommands(), ConnectionCommands(), ServerCommands(), TransactionCommands()}) {
    for (const ServerCommand& row : rows) {
      Command& command = add(row.info);
      command.of_server = &row;
      // Some, such as INFO, look at every limiter or every client. EXEC counts as what it runs.
      if (!row.info.flags.fast && !row.info.flags.unqueued) command.work = 1024;
    }
  }
  commands_.at("exec").may_read_events = true;
  // It asks whether the daemon is ready now.
  commands_.at("ping").patience_us = 0;
}

const Command* CommandTable::Find(std::string_view name) const {
  std::array<char, 32> lower;
  if (name.size() > lower.size()) return nullptr;
  std::ranges::transform(name, lower.begin(), absl::ascii_tolower);
  const auto found = commands_.find(std::string_view(lower.data(), name.size()));
  return found != commands_.end() ? &found->second : nullptr;
}

const Command* CommandTable::Search(Arguments arguments) {
  const std::string_view name = arguments[0];
  // No two of the commands that charge have the same place.
  last_ = &spellings_[name.empty() ? 0 : (name.size() + static_cast<uint8_t>(name.back())) % spellings_.size()];
  if (last_->command != nullptr && SameBytes(name, last_->letters)) return last_->command;
  const Command* command = Find(name);
  if (command == nullptr || command->is_subcommand()) return nullptr;
  if (command->subcommands.empty()) {
    *last_ = {command, std::string(name)};
    return command;
  }
  const auto named = std::ranges::find_if(command->subcommands, [&](const Command* sub) {
    return arguments.size() > 1 &&
           EqualsIgnoringCase(sub->info.name.substr(command->info.name.size() + 1), arguments[1]);
  });
  return named != command->subcommands.end() ? *named : command;
}

}  // namespace hotkv
