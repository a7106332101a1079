// The part of Traffic that draws plans, overrides with a time, bans and closed periods.
#include "tests/model/traffic.h"
#include "tests/model/values.h"

namespace hotkv {

using Verb = ModelCommand::Verb;

void Traffic::AddCustomerOptions(Policy& policy, const ModelLimiter* old) {
  if (old == nullptr || !HasRecurringRate(old->policy())) {
    policy.plans.clear();
    for (const char* name : {"p", "q", "r"}) {
      const bool in_use = old != nullptr && old->usage.CountKeysOn(name) > 0;
      if (random_.OneIn(in_use ? 20 : 2)) continue;
      policy.plans.insert(random_.OneIn(2) ? policy.plans.begin() : policy.plans.end(), {name, DrawOwnLimit()});
    }
  }
  if (old == nullptr || !random_.OneIn(3)) {
    policy.ban_ms.resize(random_.Pick<size_t>({0, 0, 1, 2, 3}));
    for (int64_t& ms : policy.ban_ms) ms = DrawTimeMs();
    policy.forgive_ms = policy.ban_ms.empty() || random_.OneIn(4) ? 0 : DrawTimeMs();
  }
  if (policy.algorithm == Algorithm::kFixedWindow) {
    policy.keep = random_.Pick<std::optional<int64_t>>({std::nullopt, 0, 1, 2, 2, 3, 5, kMaxKeptPeriods});
  }
}

std::vector<ModelCommand> Traffic::DrawForCustomers(const Model& model, ModelCommand check) {
  ModelCommand::Target& target = check.targets.front();
  const Policy& policy = model.limiters().at(target.name).policy();
  const Verb verb = random_.Pick({Verb::kAssign, Verb::kAssign, Verb::kOverride, Verb::kOverride, Verb::kInfo,
                                  Verb::kInfo, Verb::kKeys, Verb::kTidy, Verb::kDefine});
  // The model visits every key for these two.
  if ((verb == Verb::kDefine || verb == Verb::kKeys) && target.name == kCrowd && !random_.OneIn(8)) return {check};
  if (verb == Verb::kAssign) return DrawAssign(model, check);
  if (verb == Verb::kDefine) return {DrawDefine(model, target.name, check.now)};
  if (verb == Verb::kKeys) return {DrawKeys(policy, check)};
  check.verb = verb == Verb::kOverride && HasRecurringRate(policy) ? Verb::kInfo : verb;
  if (check.verb == Verb::kTidy) target.units = random_.Between(1, 3);
  if (check.verb == Verb::kOverride) {
    check.own_limit = DrawOwnLimit();
    check.ttl_ms = DrawTimeMs();
  }
  return {check};
}

std::vector<ModelCommand> Traffic::DrawAssign(const Model& model, const ModelCommand& check) {
  const auto& [first_name, key, cost] = check.targets.front();
  ModelCommand assign = {
      .verb = Verb::kAssign, .now = check.now, .plan = DrawPlan(model.limiters().at(first_name).policy())};
  std::vector<ModelCommand> commands;
  for (const auto& [name, limiter] : model.limiters()) {
    const bool has_plan = assign.plan.empty() || limiter.policy().FindPlan(assign.plan) != nullptr;
    if (name != first_name && (!has_plan || random_.OneIn(2))) continue;
    assign.targets.push_back({name, key});
    if (HasRecurringRate(limiter.policy()))
      commands.push_back({.verb = Verb::kReset, .now = check.now, .targets = {{name, key}}});
  }
  commands.push_back(assign);
  return commands;
}

ModelCommand Traffic::DrawKeys(const Policy& policy, ModelCommand command) {
  ModelCommand::Target& target = command.targets.front();
  command.verb = Verb::kKeys;
  target.units = target.name == kCrowd ? random_.Pick({1000, 100'000}) : random_.Pick({1, 2, 100});
  command.least_percent = random_.Pick({0, 0, 0, 1, 50, 100, 150});
  command.banned = random_.OneIn(4);
  if (random_.OneIn(3)) command.plan = DrawPlan(policy);
  command.periods_ago = std::min(random_.Between(0, 3), policy.keep.value_or(0));
  return command;
}

std::string Traffic::DrawPlan(const Policy& policy) {
  const size_t place = random_.Below(policy.plans.size() + 1);
  return place < policy.plans.size() ? policy.plans[place].name : "";
}

// Assignments and bans for more than a shard, and overrides for more than a slice of tidying.
void Traffic::AddCustomersToCrowd(const Policy& policy, Now now, std::vector<ModelCommand>& commands) {
  for (size_t i = 0; i < kCrowdKeys; ++i) {
    ModelCommand command = {.verb = Verb::kCheck, .now = now, .targets = {{kCrowd, std::to_string(i), policy.limit}}};
    if (!policy.ban_ms.empty()) commands.push_back(command);
    if (HasRecurringRate(policy)) continue;
    command.verb = i % 5 == 0 ? Verb::kOverride : Verb::kAssign;
    if (command.verb == Verb::kOverride) {
      command.own_limit = DrawOwnLimit();
      command.ttl_ms = random_.OneIn(2) ? 0 : DrawTimeMs();
    } else if (!policy.plans.empty()) {
      command.plan = policy.plans[i % policy.plans.size()].name;
    }
    commands.push_back(command);
  }
}

}  // namespace hotkv
