#include "tests/model/model.h"

#include <algorithm>
#include <set>

#include "limiter/account.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

std::string KeyDifference(ModelLimiter& expected, Limiter& limiter, const Operation& operation) {
  const std::vector<std::string> in_use = expected.KeysInUse();
  std::set<std::string> keys(in_use.begin(), in_use.end());
  uint64_t first_hash = 0;
  do {
    limiter.keys().VisitShard(first_hash, [&keys](const Entry& entry) { keys.emplace(entry.key.view()); });
    first_hash = limiter.keys().ShardEnd(first_hash) + 1;
  } while (first_hash != 0);

  for (const std::string& key : keys) {
    const LongDecision got = Account(limiter, limiter.Hash(key), operation).Weigh(1);
    const Answer found = {got.allowed ? 1 : 0, got.remaining, got.retry_after_ms, got.limit,
                          got.current,         got.next_ms,   got.reset_ms};
    const Answer wanted = expected.Weigh(key, 1);
    if (found != wanted) return "key " + Quoted(key) + " is " + Describe(found) + ", not " + Describe(wanted);
  }
  return {};
}

}  // namespace

Answer Model::Run(const Command& command) {
  const auto& [name, key, units] = command.targets.front();
  if (command.verb == Command::Verb::kDefine) limiters_.try_emplace(name, command.policy, command.now);
  for (const Command::Target& target : command.targets) limiters_.at(target.name).MoveTo(command.now);
  ModelLimiter& limiter = limiters_.at(name);
  switch (command.verb) {
    case Command::Verb::kDefine:
      limiter.Define(command.policy);
      break;
    case Command::Verb::kDrop:
      limiters_.erase(name);
      break;
    case Command::Verb::kOverride:
      limiter.Override(key, command.own_limit);
      break;
    case Command::Verb::kCheck:
      return limiter.Check(key, units);
    case Command::Verb::kPeek:
      return limiter.Peek(key);
    case Command::Verb::kReset:
      limiter.Reset(key);
      break;
    case Command::Verb::kAdjust:
      return limiter.Adjust(key, units, command.age_ms);
    case Command::Verb::kCheckAll:
      return RunCheckAll(command);
    case Command::Verb::kStats:
      return limiter.Stats();
  }
  return {};
}

Answer Model::RunCheckAll(const Command& command) {
  std::vector<Answer> decisions;
  std::set<int64_t> waits;
  for (const auto& [name, key, cost] : command.targets) {
    ModelLimiter& limiter = limiters_.at(name);
    decisions.push_back(limiter.policy().shadow ? Waved(limiter.Weigh(key, cost)) : limiter.Weigh(key, cost));
    if (decisions.back()[kAllowed] == 1) continue;
    waits.insert(decisions.back()[kRetryAfter]);
    limiter.CountDenial(cost);
  }

  Answer answer = {1, 0};
  if (!waits.empty()) {
    answer = {0, waits.contains(-1) ? -1 : *waits.rbegin()};
  } else if (!HasRoomForAll(command)) {
    return kNoRoom;
  } else {
    decisions.clear();
    for (const auto& [name, key, cost] : command.targets) {
      ModelLimiter& limiter = limiters_.at(name);
      Answer& decision = decisions.emplace_back(limiter.Check(key, cost));
      const Answer after = limiter.Weigh(key, 0);
      decision.insert(decision.end(), {after[kNext], after[kReset]});
    }
  }
  for (const Answer& decision : decisions) answer.insert(answer.end(), decision.begin(), decision.end());
  return answer;
}

bool Model::HasRoomForAll(const Command& command) {
  std::map<std::string, std::vector<std::string>> charged;
  for (const auto& [name, key, cost] : command.targets) {
    if (cost > 0 && !limiters_.at(name).policy().shadow) charged[name].push_back(key);
  }
  return std::ranges::all_of(charged, [this](const auto& of) { return limiters_.at(of.first).HasRoomFor(of.second); });
}

std::string Model::Difference(Registry& registry, const Operation& operation) const {
  for (const std::string& name : registry.Names()) {
    if (!limiters_.contains(name)) return name + " should not exist";
  }
  for (auto [name, expected] : limiters_) {
    expected.MoveTo(operation.now);
    Limiter* limiter = registry.Find(name);
    if (limiter == nullptr) return name + " is missing";
    if (limiter->policy() != expected.policy()) return name + " has another policy";
    std::map<std::string, int64_t> overrides;
    for (const auto& [key, own] : limiter->overrides()) overrides[key] = own.limit;
    if (overrides != expected.overrides()) return name + " has other overrides";
    const Answer stats = Execute({.now = operation.now, .targets = {{name}}}, registry, operation.changes);
    if (stats != expected.Stats())
      return name + " has stats " + Describe(stats) + ", not " + Describe(expected.Stats());
    if (std::string difference = KeyDifference(expected, *limiter, operation); !difference.empty()) {
      return difference.insert(0, name + ": ");
    }
  }
  return {};
}

}  // namespace hotkv
