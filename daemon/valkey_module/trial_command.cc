#include <array>

#include "daemon/commands/checks.h"
#include "daemon/commands/declaration.h"
#include "daemon/commands/packing.h"
#include "daemon/commands/trial_message.h"
#include "daemon/valkey_module/front_commands.h"

namespace hotkv::valkey {
namespace {

void RunTrial(const Call& call) {
  const std::optional<Trial> trial = Unpack<Trial>(call.arguments[2]);
  if (!Require(call, trial && trial->policy, kBadMessage)) return;
  Limiter* limiter = call.catalog.Find(call.arguments[1]);
  std::optional<std::string> conflict;
  if (limiter != nullptr && trial->declares) {
    conflict = FindDeclarationConflict(*limiter, *trial->policy, call.operation);
  } else if (limiter != nullptr && !limiter->declared()) {
    conflict = limiter->FindConflict(*trial->policy, call.operation);
  }
  call.reply.Bulk(Pack(conflict.value_or("")));
}

}  // namespace

std::span<const LimiterCommand> TrialCommands() {
  static constexpr std::array kDocs = {ArgumentDoc{"name", ArgumentDoc::Type::kKey}, ArgumentDoc{"message"}};
  static const LimiterCommand command(RunTrial,
                                      {.name = kTryCommand,
                                       .arity = 3,
                                       .flags = {.readonly = true, .internal = true},
                                       .role = Role::kAdmin,
                                       .summary = "Internal. A hotkvd in front of this server sends it.",
                                       .arguments = kDocs,
                                       .since = "0.3.0"},
                                      {{1, 1, 1}, KeyPlace::kNone},
                                      {Routing::kByKey, Retry::kNever, ReplyShape::kPlain});
  return {&command, 1};
}

}  // namespace hotkv::valkey
