#include "tests/model/command.h"

#include <array>
#include <sstream>

#include "limiter/account.h"
#include "limiter/limit_editor.h"
#include "limiter/request.h"
#include "limiter/sweeper.h"
#include "limiter/text.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

using hotkv::Flatten;

Answer Flatten(const Decision& decision) {
  return {decision.allowed ? 1 : 0, decision.remaining, decision.retry_after_ms, decision.limit, decision.current};
}

Answer Flatten(Failure failure) {
  if (failure == Failure::kIdUsed) return kIdWasUsed;
  if (failure == Failure::kIdOfHold) return kIdBelongsToHold;
  if (failure == Failure::kNeedsHold) return kOnlyHolds;
  return failure == Failure::kCannotPace ? kOnlyBucketsPace : kNoRoom;
}

template <typename Value>
Answer Flatten(const OrFailure<Value>& reply) {
  return reply.failure == Failure::kNone ? Flatten(reply.value) : Flatten(reply.failure);
}

UsageRequest::Kind KindOf(Command::Verb verb) {
  if (verb == Command::Verb::kAdjust) return UsageRequest::Kind::kAdjust;
  if (verb == Command::Verb::kHold) return UsageRequest::Kind::kHold;
  return verb == Command::Verb::kSettle ? UsageRequest::Kind::kSettle : UsageRequest::Kind::kCheck;
}

Answer ExecuteRequest(const Command& command, Registry& registry, const Operation& operation) {
  std::vector<RequestPart> parts;
  for (const Command::Target& target : command.targets) {
    Limiter* limiter = registry.Find(target.name);
    parts.push_back({.limiter = limiter, .key = limiter->Hash(target.key), .units = target.units});
  }
  const UsageRequest request = {.kind = KindOf(command.verb),
                                .id = command.id,
                                .ttl_ms = command.ttl_ms,
                                .max_wait_ms = command.max_wait_ms,
                                .age_ms = command.age_ms,
                                .short_decision = command.verb == Command::Verb::kCheck};
  const RequestResult result = RunRequest(request, parts, operation);
  if (result.failure != Failure::kNone) return Flatten(result.failure);
  if (request.short_decision) return Flatten(static_cast<const Decision&>(parts.front().decision));
  Answer answer;
  if (command.verb == Command::Verb::kCheckAll || command.verb == Command::Verb::kHold) {
    answer = {result.allowed ? 1 : 0, result.retry_after_ms};
  }
  for (const RequestPart& part : parts) {
    for (const int64_t number : Flatten(part.decision)) answer.push_back(number);
  }
  return answer;
}

// Where more keys are tracked than MAXKEYS allows, one that has run out may be charged again until it is swept. The
// contract leaves that moment open, and this takes the earliest.
void SweepCrowdedLimiters(const Command& command, Registry& registry, const Operation& operation) {
  for (const Command::Target& target : command.targets) {
    Limiter* limiter = registry.Find(target.name);
    const auto max_keys = static_cast<size_t>(limiter->policy().max_keys);
    if (max_keys > 0 && limiter->keys().size() > max_keys) Sweeper::SweepAll(*limiter, operation);
  }
}

}  // namespace

Answer Flatten(const LongDecision& decision) {
  Answer answer = Flatten(static_cast<const Decision&>(decision));
  answer.push_back(decision.next_ms);
  answer.push_back(decision.reset_ms);
  return answer;
}

Answer Execute(const Command& command, Registry& registry, ChangeLog& changes) {
  const Operation operation = {command.now, changes};
  const Command::Target& target = command.targets.front();
  Limiter* limiter = registry.Find(target.name);
  if (limiter == nullptr) {
    registry.Create({.name = target.name, .policy = command.policy}, operation);
    return {};
  }
  SweepCrowdedLimiters(command, registry, operation);
  const Key key = limiter->Hash(target.key);
  switch (command.verb) {
    case Command::Verb::kDefine:
      limiter->Define(command.policy, false, operation);
      break;
    case Command::Verb::kDrop:
      registry.Drop(*limiter, operation);
      break;
    case Command::Verb::kOverride:
      return LimitEditor(*limiter, operation).SetOverride(key, command.own_limit) == Failure::kNone ? Answer()
                                                                                                    : kNoRoom;
    case Command::Verb::kCheck:
      if (!command.id.empty() || command.max_wait_ms) return ExecuteRequest(command, registry, operation);
      return Flatten(Account(*limiter, key, operation).Check(target.units));
    case Command::Verb::kPeek:
      return Flatten(Account(*limiter, key, operation).Peek());
    case Command::Verb::kReset:
      Account(*limiter, key, operation).Reset();
      break;
    case Command::Verb::kAdjust:
      if (!command.id.empty()) return ExecuteRequest(command, registry, operation);
      return Flatten(Account(*limiter, key, operation).Adjust(target.units, command.age_ms));
    case Command::Verb::kCheckAll:
    case Command::Verb::kHold:
    case Command::Verb::kSettle:
      return ExecuteRequest(command, registry, operation);
    case Command::Verb::kStats: {
      const Totals& totals = limiter->tally().totals;
      return {limiter->WindowMs(operation), totals.allowed, totals.denied, totals.charged, totals.refunded};
    }
  }
  return {};
}

std::string Describe(const Command& command) {
  constexpr std::array kVerbs = {"DEFINE", "DROP",     "OVERRIDE", "CHECK",  "PEEK", "RESET",
                                 "ADJUST", "CHECKALL", "HOLD",     "SETTLE", "STATS"};
  std::ostringstream out;
  out << "steady " << command.now.steady_us << " wall " << command.now.wall_us << ' '
      << kVerbs.at(static_cast<size_t>(command.verb));
  for (const Command::Target& target : command.targets) {
    out << ' ' << target.name << ' ' << Quoted(target.key) << ' ' << target.units;
  }
  if (command.verb == Command::Verb::kDefine) out << ' ' << command.policy;
  if (command.own_limit) out << " limit " << *command.own_limit;
  if (command.age_ms > 0) out << " age " << command.age_ms;
  if (!command.id.empty()) out << " id " << command.id;
  if (command.ttl_ms > 0) out << " ttl " << command.ttl_ms;
  if (command.max_wait_ms) out << " maxwait " << *command.max_wait_ms;
  return out.str();
}

std::string Describe(const Answer& answer) {
  std::string text = "[";
  for (const int64_t number : answer) text += ' ' + std::to_string(number);
  return text + " ]";
}

}  // namespace hotkv
