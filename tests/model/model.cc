#include "tests/model/model.h"

#include "tests/model/model_request.h"

namespace hotkv {

Answer Model::Run(const ModelCommand& command) {
  const auto& [name, key, units] = command.targets.front();
  if (name == kSubscriptions)
    return (subscriptions_ ? *subscriptions_ : subscriptions_.emplace(command.policy, command.now)).Run(command);
  if (command.verb == ModelCommand::Verb::kDefine) limiters_.try_emplace(name, command.policy, command.now);
  for (const ModelCommand::Target& target : command.targets) limiters_.at(target.name).MoveTo(command.now);
  ModelLimiter& limiter = limiters_.at(name);
  switch (command.verb) {
    case ModelCommand::Verb::kDefine:
      return limiter.Define(command.policy);
    case ModelCommand::Verb::kDrop:
      limiters_.erase(name);
      break;
    case ModelCommand::Verb::kOverride:
      limiter.usage.Override(key, command.own_limit, command.ttl_ms);
      break;
    case ModelCommand::Verb::kAssign:
      for (const ModelCommand::Target& target : command.targets)
        limiters_.at(target.name).usage.Assign(target.key, command.plan);
      break;
    case ModelCommand::Verb::kInfo:
      return limiter.Info(key, units);
    case ModelCommand::Verb::kKeys:
      return limiter.Keys(command);
    case ModelCommand::Verb::kTidy:
    case ModelCommand::Verb::kAnchor:
    case ModelCommand::Verb::kGrant:
    case ModelCommand::Verb::kStanding:
      break;
    case ModelCommand::Verb::kPeek:
      return limiter.ShortReply(key, limiter.Weigh(key, 1));
    case ModelCommand::Verb::kReset:
      limiter.Reset(key);
      break;
    case ModelCommand::Verb::kCheck:
    case ModelCommand::Verb::kAdjust:
    case ModelCommand::Verb::kCheckAll:
    case ModelCommand::Verb::kHold:
    case ModelCommand::Verb::kSettle:
      return RunModelRequest(command, limiters_);
    case ModelCommand::Verb::kStats:
      return limiter.Stats();
  }
  return {};
}

}  // namespace hotkv
