#include "tests/model/model.h"

#include "tests/model/model_request.h"

namespace hotkv {

Answer Model::Run(const Command& command) {
  const auto& [name, key, units] = command.targets.front();
  if (command.verb == Command::Verb::kDefine) limiters_.try_emplace(name, command.policy, command.now);
  for (const Command::Target& target : command.targets) limiters_.at(target.name).MoveTo(command.now);
  ModelLimiter& limiter = limiters_.at(name);
  switch (command.verb) {
    case Command::Verb::kDefine:
      return limiter.Define(command.policy);
    case Command::Verb::kDrop:
      limiters_.erase(name);
      break;
    case Command::Verb::kOverride:
      limiter.usage.Override(key, command.own_limit, command.ttl_ms);
      break;
    case Command::Verb::kAssign:
      for (const Command::Target& target : command.targets)
        limiters_.at(target.name).usage.Assign(target.key, command.plan);
      break;
    case Command::Verb::kInfo:
      return limiter.Info(key, units);
    case Command::Verb::kKeys:
      return limiter.Keys(command);
    case Command::Verb::kTidy:
      break;
    case Command::Verb::kPeek:
      return limiter.ShortReply(key, limiter.Weigh(key, 1));
    case Command::Verb::kReset:
      limiter.Reset(key);
      break;
    case Command::Verb::kCheck:
    case Command::Verb::kAdjust:
    case Command::Verb::kCheckAll:
    case Command::Verb::kHold:
    case Command::Verb::kSettle:
      return RunModelRequest(command, limiters_);
    case Command::Verb::kStats:
      return limiter.Stats();
  }
  return {};
}

}  // namespace hotkv
