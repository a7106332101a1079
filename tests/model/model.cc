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
      limiter.usage.Define(command.policy);
      break;
    case Command::Verb::kDrop:
      limiters_.erase(name);
      break;
    case Command::Verb::kOverride:
      limiter.usage.Override(key, command.own_limit);
      break;
    case Command::Verb::kPeek:
      return limiter.ShortReply(limiter.Weigh(key, 1));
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
