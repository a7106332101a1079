// The commands that change what a limiter is.
#include <utility>

#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/policy_words.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

constexpr std::string_view kNoRoomForDefinition =
    "OOM max_memory has no room for this policy: limiters and their plans may take half of it";

std::optional<Definition> ReadDefinition(const Call& call, Dialect dialect) {
  if (!CheckName(call, call.arguments[1])) return std::nullopt;
  std::variant<Policy, PolicyError> policy = ReadPolicy(call.arguments.subspan(2), dialect);
  if (const auto* error = std::get_if<PolicyError>(&policy)) {
    call.reply.Error("ERR " + error->message + (error->cause.empty() ? "" : ": " + error->cause));
    return std::nullopt;
  }
  return Definition{.name = std::string(call.arguments[1]), .policy = std::get<Policy>(std::move(policy))};
}

bool CheckNotDeclared(const Call& call, const Limiter& limiter) {
  if (!limiter.declared()) return true;
  const std::string file(call.config_file.empty() ? "the daemons' config file" : call.config_file);
  call.reply.Error("ERR limiter " + Quoted(limiter.name()) + " is declared in " + file +
                   ": change it there and reload");
  return false;
}

// These two have replied with the error if they give null or false.
Limiter* CreateLimiter(const Call& call, Definition definition, std::string_view action, std::string_view error) {
  const bool is_free = call.catalog.Find(definition.name) == nullptr;
  if (!Require(call, !is_free || call.catalog.HasRoomFor(definition), kNoRoomForDefinition)) return nullptr;
  Limiter* limiter = is_free ? call.catalog.Create(std::move(definition), call.operation) : nullptr;
  if (!Require(call, limiter != nullptr, error)) return nullptr;
  call.Audit({.action = action, .name = limiter->name(), .after = AuditText(*limiter), .synced = true});
  return limiter;
}

bool Redefine(const Call& call, Limiter& limiter, Definition definition, std::string_view action) {
  if (const std::optional<std::string> conflict = limiter.FindConflict(definition.policy, call.operation)) {
    return Require(call, false, "ERR " + *conflict);
  }
  if (!Require(call, limiter.HasRoomFor(definition.policy), kNoRoomForDefinition)) return false;
  std::string before = AuditText(limiter);
  limiter.Define(std::move(definition.policy), definition.owner, call.operation);
  call.Audit({.action = action,
              .name = limiter.name(),
              .before = std::move(before),
              .after = AuditText(limiter),
              .synced = true});
  return true;
}

}  // namespace

void RunCreate(const Call& call) {
  std::optional<Definition> definition = ReadDefinition(call, Dialect::kCreate);
  constexpr std::string_view kError = "ERR limiter already exists or limit reached";
  if (definition && CreateLimiter(call, *std::move(definition), "CREATE", kError) != nullptr) call.reply.Ok();
}

void RunDefine(const Call& call) {
  std::optional<Definition> definition = ReadDefinition(call, Dialect::kDefine);
  if (!definition) return;
  Limiter* limiter = call.catalog.Find(definition->name);
  if (limiter == nullptr
          ? CreateLimiter(call, *std::move(definition), "DEFINE", "ERR max_limiters reached") != nullptr
          : CheckNotDeclared(call, *limiter) && Redefine(call, *limiter, *std::move(definition), "DEFINE")) {
    call.reply.Ok();
  }
}

void RunEnsure(const Call& call) {
  std::optional<Definition> definition = ReadDefinition(call, Dialect::kEnsure);
  if (!definition) return;
  definition->owner = Owner::kApp;
  Limiter* limiter = call.catalog.Find(definition->name);
  if (limiter == nullptr) {
    limiter = CreateLimiter(call, *std::move(definition), "ENSURE",
                            "ERR max_limiters reached: applications may fill half of it");
  } else if (limiter->owner() == Owner::kApp && limiter->policy() != definition->policy) {
    if (!Redefine(call, *limiter, *std::move(definition), "ENSURE")) return;
  }
  if (limiter != nullptr) DescribeLimiter(call, *limiter);
}

void RunDrop(const Call& call) {
  if (!CheckName(call, call.arguments[1])) return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr || !CheckNotDeclared(call, *limiter)) return;
  call.Audit({.action = "DROP", .name = limiter->name(), .before = AuditText(*limiter)});
  call.catalog.Drop(*limiter, call.operation);
  call.reply.Ok();
}

}  // namespace hotkv
