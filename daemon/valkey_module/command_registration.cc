#include "daemon/valkey_module/command_registration.h"

#include <array>
#include <list>
#include <string>
#include <utility>
#include <vector>

#include "daemon/valkey_module/effect_command.h"
#include "daemon/valkey_module/front_commands.h"
#include "daemon/valkey_module/key_space.h"

namespace hotkv::valkey {
namespace {

using engine::api;

constexpr size_t kMostCommands = 48;
// Kept here, so that a command does not have to ask whether the table is built yet.
std::array<const LimiterCommand*, kMostCommands> registered_commands;

// The engine does not tell a handler which command it is called for, so each row gets a function of its own.
template <size_t Row>
int RunRow(engine::Context* context, engine::String** words, int count) {
  RunCommand(*registered_commands[Row], context, {words, static_cast<size_t>(count)});
  return engine::kOk;
}

template <size_t... Rows>
constexpr auto MakeRowHandlers(std::index_sequence<Rows...> /*rows*/) {
  return std::array<engine::CommandHandler, sizeof...(Rows)>{RunRow<Rows>...};
}

constexpr auto kRowHandlers = MakeRowHandlers(std::make_index_sequence<kMostCommands>());

constexpr std::array kEffectDocs = {ArgumentDoc{"name", ArgumentDoc::Type::kKey}, ArgumentDoc{"effect"}};
constexpr CommandInfo kEffectInfo = {.name = "ratelimit.apply",
                                     .arity = 3,
                                     .flags = {.write = true},
                                     .keys = {1, 1, 1},
                                     .summary = "Internal. Carries a limiter's changes to replicas and the AOF.",
                                     .arguments = kEffectDocs};
constexpr std::array kEventUpdateDocs = {ArgumentDoc{"unused", ArgumentDoc::Type::kKey}, ArgumentDoc{"update"}};
constexpr CommandInfo kEventUpdateInfo = {.name = "ratelimit.applyevents",
                                          .arity = 3,
                                          .flags = {.write = true},
                                          .keys = {1, 1, 1},
                                          .summary = "Internal. Carries events to replicas and the AOF.",
                                          .arguments = kEventUpdateDocs,
                                          .since = "0.3.0"};

// Turns a command's row into the engine's terms, and owns what those point to until the engine has copied it.
class Describer {
 public:
  const char* Text(std::string_view text) { return text.empty() ? nullptr : texts_.emplace_back(text).c_str(); }

  const engine::ArgumentSpec* ArgumentList(std::span<const ArgumentDoc> docs) {
    // The engine's numbers, in the order of ArgumentDoc::Type.
    constexpr std::array kTypes = {3, 0, 1, 2, 6, 7, 8};
    constexpr int kOptional = 1;
    constexpr int kMultiple = 2;
    if (docs.empty()) return nullptr;
    std::vector<engine::ArgumentSpec>& list = lists_.emplace_back();
    for (const ArgumentDoc& doc : docs) {
      list.push_back({.name = Text(doc.name),
                      .type = kTypes.at(static_cast<size_t>(doc.type)),
                      .key_spec_index = doc.type == ArgumentDoc::Type::kKey ? 0 : -1,
                      .token = Text(doc.token),
                      .flags = (doc.optional ? kOptional : 0) | (doc.multiple ? kMultiple : 0),
                      .parts = ArgumentList({doc.parts, doc.part_count})});
    }
    list.emplace_back();
    return list.data();
  }

  const engine::KeySpec* KeyList(const CommandInfo& info) {
    constexpr uint64_t kReadOnly = 1 << 0;
    constexpr uint64_t kReadWrite = 1 << 1;
    constexpr uint64_t kAccess = 1 << 4;
    constexpr uint64_t kUpdate = 1 << 5;
    constexpr int kByIndex = 2;
    constexpr int kByRange = 2;
    if (info.keys.first == 0) return nullptr;
    keys_[0] = {.flags = kAccess | (info.flags.write ? kReadWrite | kUpdate : kReadOnly),
                .search_type = kByIndex,
                .search = {.index = info.keys.first},
                .find_type = kByRange,
                .last = info.keys.last < 0 ? info.keys.last : info.keys.last - info.keys.first,
                .step = info.keys.step};
    return keys_.data();
  }

 private:
  std::list<std::string> texts_;
  std::list<std::vector<engine::ArgumentSpec>> lists_;
  std::array<engine::KeySpec, 2> keys_{};
};

bool RegisterCommand(engine::Context* context, const CommandInfo& info, engine::CommandHandler handler) {
  Describer describer;
  const char* name = describer.Text(info.name);
  // No deny-oom: with memory full, keys that are already tracked go on as ever.
  const std::string flags = std::string(info.flags.write ? "write" : "readonly") + (info.flags.fast ? " fast" : "") +
                            (info.flags.internal ? " admin" : "");
  if (api.create_command(context, name, handler, flags.c_str(), info.keys.first, info.keys.last, info.keys.step) !=
      engine::kOk) {
    engine::Warn(("the server already has a command named " + std::string(info.name)).c_str());
    return false;
  }
  engine::Command* command = api.find_command(context, name);
  const std::string categories = std::string(info.flags.write ? "write" : "read") +
                                 (info.flags.fast ? " fast" : " slow") +
                                 (info.flags.internal ? " admin dangerous" : "");
  if (api.set_acl_categories != nullptr && api.set_acl_categories(command, categories.c_str()) != engine::kOk) {
    return false;
  }
  const engine::SpecSizes sizes;
  const engine::CommandSpec spec = {.sizes = &sizes,
                                    .summary = describer.Text(info.summary),
                                    .since = describer.Text(info.since),
                                    .arity = info.arity,
                                    .keys = describer.KeyList(info),
                                    .arguments = describer.ArgumentList(info.arguments)};
  return api.describe_command(command, &spec) == engine::kOk;
}

}  // namespace

bool RegisterCommands(engine::Context* context) {
  size_t row = 0;
  for (const auto table : {LimiterCommands(), FrontCommands()}) {
    for (const LimiterCommand& command : table) {
      if (!command.implied_name.empty()) continue;
      registered_commands.at(row) = &command;
      if (!RegisterCommand(context, command.info, kRowHandlers.at(row++))) return false;
    }
  }
  return RegisterCommand(context, kEffectInfo, RunEffectCommand) &&
         RegisterCommand(context, kEventUpdateInfo, RunEventUpdateCommand);
}

}  // namespace hotkv::valkey
