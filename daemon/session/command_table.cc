#include "daemon/session/command_table.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>

#include "limiter/text.h"

namespace hotkv {

CommandTable::CommandTable(Stats& stats) {
  const auto add = [this, &stats](const CommandInfo& info) -> Command& {
    const std::string name(info.name);
    Command& command = commands_[name] = {.info = info, .stats = &stats.commands[name]};
    if (command.is_subcommand()) commands_.at(name.substr(0, name.find('|'))).subcommands.push_back(&command);
    return command;
  };
  for (const LimiterCommand& row : LimiterCommands()) add(row.info).of_limiter = &row;
  for (const auto rows :
       {ClientCommands(), CommandCommands(), ConnectionCommands(), ServerCommands(), TransactionCommands()}) {
    for (const ServerCommand& row : rows) add(row.info).of_server = &row;
  }
}

const Command* CommandTable::Find(std::string_view name) const {
  std::array<char, 32> lower;
  if (name.size() > lower.size()) return nullptr;
  std::ranges::transform(name, lower.begin(), absl::ascii_tolower);
  const auto found = commands_.find(std::string_view(lower.data(), name.size()));
  return found != commands_.end() ? &found->second : nullptr;
}

const Command* CommandTable::Search(Arguments arguments) {
  const Command* command = Find(arguments[0]);
  if (command == nullptr || command->is_subcommand()) return nullptr;
  if (command->subcommands.empty()) {
    last_spelling_ = arguments[0];
    return last_ = command;
  }
  const auto named = std::ranges::find_if(command->subcommands, [&](const Command* sub) {
    return arguments.size() > 1 &&
           EqualsIgnoringCase(sub->info.name.substr(command->info.name.size() + 1), arguments[1]);
  });
  return named != command->subcommands.end() ? *named : command;
}

}  // namespace hotkv
