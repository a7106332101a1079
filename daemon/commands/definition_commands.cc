// The commands that change what a limiter is.
#include <utility>

#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/policy_words.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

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
  if (!limiter.definition().declared) return true;
  call.reply.Error("ERR limiter " + Quoted(limiter.name()) + " is declared in " + std::string(call.config_file) +
                   ": change it there and reload");
  return false;
}

}  // namespace

void RunCreate(const Call& call) {
  std::optional<Definition> definition = ReadDefinition(call, Dialect::kCreate);
  if (!definition) return;
  const bool created = call.catalog.Find(definition->name) == nullptr &&
                       call.catalog.Create(*std::move(definition), call.operation) != nullptr;
  if (Require(call, created, "ERR limiter already exists or limit reached")) call.reply.Ok();
}

void RunDefine(const Call& call) {
  std::optional<Definition> definition = ReadDefinition(call, Dialect::kDefine);
  if (!definition) return;
  Limiter* limiter = call.catalog.Find(definition->name);
  if (limiter == nullptr) {
    const bool created = call.catalog.Create(*std::move(definition), call.operation) != nullptr;
    if (Require(call, created, "ERR max_limiters reached")) call.reply.Ok();
    return;
  }
  const bool same_algorithm = definition->policy.algorithm == limiter->policy().algorithm;
  if (!CheckNotDeclared(call, *limiter) ||
      !Require(call, same_algorithm, "ERR cannot change algo: drop the limiter first")) {
    return;
  }
  limiter->Define(std::move(definition->policy), /*declared=*/false, call.operation);
  call.reply.Ok();
}

void RunDrop(const Call& call) {
  if (!CheckName(call, call.arguments[1])) return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr || !CheckNotDeclared(call, *limiter)) return;
  call.catalog.Drop(*limiter, call.operation);
  call.reply.Ok();
}

void RunOverride(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  std::optional<int64_t> limit;
  if (!EqualsIgnoringCase(call.arguments[3], "DEFAULT") &&
      !ReadInteger(call, call.arguments[3], {.error = "ERR invalid limit (must be >= 0, or DEFAULT)"},
                   limit.emplace())) {
    return;
  }
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  const Failure failure = limiter->SetOverride(limiter->Hash(call.arguments[2]), limit, call.operation);
  if (failure == Failure::kNone) {
    call.reply.Ok();
  } else {
    call.reply.Error(ExplainFailure(*limiter, failure));
  }
}

}  // namespace hotkv
