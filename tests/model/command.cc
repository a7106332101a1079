#include "tests/model/command.h"

#include <array>
#include <map>
#include <sstream>

#include "limiter/base/text.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/periods/key_periods.h"
#include "limiter/reports/key_search.h"
#include "limiter/reports/key_standing.h"
#include "limiter/requests/account.h"
#include "limiter/requests/request.h"
#include "limiter/subscriptions/subscription_editor.h"
#include "limiter/sweeper.h"
#include "tests/model/values.h"

namespace hotkv {
namespace {

Answer Flatten(const Decision& decision) {
  return {decision.allowed ? 1 : 0, decision.remaining, decision.retry_after_ms, decision.limit, decision.current};
}

Answer Flatten(const LongDecision& decision) {
  Answer answer = Flatten(static_cast<const Decision&>(decision));
  answer.insert(answer.end(), {decision.next_ms, decision.reset_ms});
  return answer;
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

UsageRequest::Kind KindOf(ModelCommand::Verb verb) {
  if (verb == ModelCommand::Verb::kAdjust) return UsageRequest::Kind::kAdjust;
  if (verb == ModelCommand::Verb::kHold) return UsageRequest::Kind::kHold;
  return verb == ModelCommand::Verb::kSettle ? UsageRequest::Kind::kSettle : UsageRequest::Kind::kCheck;
}

Answer ExecuteRequest(const ModelCommand& command, Registry& registry, const Operation& operation) {
  std::vector<RequestPart> parts;
  for (const ModelCommand::Target& target : command.targets) {
    Limiter* limiter = registry.Find(target.name);
    parts.push_back({.limiter = limiter, .key = limiter->Hash(target.key), .units = target.units});
  }
  const UsageRequest request = {.kind = KindOf(command.verb),
                                .id = command.id,
                                .ttl_ms = command.ttl_ms,
                                .max_wait_ms = command.max_wait_ms,
                                .age_ms = command.age_ms,
                                .short_decision = command.verb == ModelCommand::Verb::kCheck};
  const RequestResult result = RunRequest(request, parts, operation);
  if (result.failure != Failure::kNone) return Flatten(result.failure);
  if (request.short_decision) return Flatten(static_cast<const Decision&>(parts.front().decision));
  Answer answer;
  if (command.verb == ModelCommand::Verb::kCheckAll || command.verb == ModelCommand::Verb::kHold) {
    answer = {result.allowed ? 1 : 0, result.retry_after_ms};
  }
  for (const RequestPart& part : parts) {
    for (const int64_t number : Flatten(part.decision)) answer.push_back(number);
  }
  return answer;
}

Answer ExecuteDefine(const Policy& policy, Limiter& limiter, const Operation& operation) {
  const std::optional<std::string> conflict = limiter.FindConflict(policy, operation);
  if (conflict) return conflict->starts_with("plan is in use") ? kPlanIsInUse : kPeriodsHaveKeys;
  limiter.Define(policy, Owner::kAdmin, operation);
  return {};
}

Answer ExecuteOverride(const ModelCommand& command, Limiter& limiter, const Key& key, const Operation& operation) {
  const int64_t until_us = command.ttl_ms > 0 ? command.now.steady_us + (command.ttl_ms * 1000) : 0;
  const Failure failure = LimitEditor(limiter, operation).SetOverride(key, command.own_limit, until_us);
  return failure == Failure::kNone ? Answer() : kNoRoom;
}

Answer ExecuteKeys(const ModelCommand& command, Limiter& limiter, const Operation& operation,
                   const RangeReader& read_range) {
  const KeyFilter filter = {.least_percent = command.least_percent,
                            .banned = command.banned,
                            .plan = command.plan,
                            .periods_ago = command.periods_ago};
  // Nothing changes between the pages, so no key should come twice.
  std::multimap<std::string, FoundKey> by_key;
  KeyPage page;
  do {
    const auto cold = limiter.has_cold_rows() ? std::optional(read_range(limiter, page.cursor)) : std::nullopt;
    const auto count = static_cast<size_t>(command.targets.front().units);
    page = KeySearch(limiter, filter, operation).NextPage(page.cursor, count, cold ? &*cold : nullptr);
    for (const FoundKey& found : page.keys) by_key.emplace(found.key, found);
  } while (page.cursor != 0);
  Answer answer;
  for (const auto& [key, found] : by_key) answer.insert(answer.end(), {NumberFor(key), found.used, found.limit});
  return answer;
}

// Where more keys are tracked than MAXKEYS allows, one that has run out may be charged again until it is swept. The
// contract leaves that moment open, and this takes the earliest.
void SweepCrowdedLimiters(const ModelCommand& command, Registry& registry, const Operation& operation) {
  for (const ModelCommand::Target& target : command.targets) {
    Limiter* limiter = registry.Find(target.name);
    const auto max_keys = static_cast<size_t>(limiter->policy().max_keys);
    if (max_keys > 0) SweepIfPeriodCameBack(*limiter, operation);
    if (max_keys > 0 && limiter->keys().size() > max_keys) Sweeper::SweepAll(*limiter, operation);
  }
}

}  // namespace

void SweepIfPeriodCameBack(Limiter& limiter, const Operation& operation) {
  const Periods* periods = limiter.PeriodsAt(operation);
  if (periods == nullptr || !periods->has_earlier_numbers()) return;
  Sweeper::SweepAll(limiter, operation);
}

int64_t NumberFor(std::string_view text) {
  return static_cast<int64_t>(std::hash<std::string_view>()(text) % 1'000'000'000);
}

Answer StatsOf(Limiter& limiter, const Operation& operation) {
  const Totals totals = limiter.tally().totals;
  return {limiter.WindowMs(operation), totals.allowed, totals.denied, totals.charged, totals.refunded};
}

Answer InfoOf(Limiter& limiter, const Key& key, int64_t cost, const Operation& operation) {
  Account account(limiter, key, operation);
  Answer answer = Flatten(account.LongPeek(cost));
  const OverrideRecord* own = limiter.OverrideOf(key, account.now_us());
  answer.insert(answer.end(),
                {account.held().units, account.held().count, account.BannedMs(), NumberFor(limiter.PlanOf(key)),
                 own != nullptr ? own->limit : -1, own != nullptr ? own->TtlMs(account.now_us()).value_or(-1) : -1});
  for (int64_t ago = 1; ago <= limiter.policy().keep.value_or(0); ++ago) {
    const PeriodUsage closed = KeyPeriods(limiter, key, operation).UsageAt(ago);
    answer.insert(answer.end(), {closed.used, closed.limit, NumberFor(closed.plan)});
  }
  return answer;
}

Answer SubscriptionOf(Limiter& limiter, const Key& key, const Operation& operation) {
  Answer answer = Flatten(Account(limiter, key, operation).LongPeek());
  const KeyStanding now = StandingOf(limiter, key, operation);
  answer.insert(answer.end(), {now.period.value().start_ms, now.period.value().end_ms, now.anchor_ms.value_or(-1),
                               now.credits, now.paid, now.unpaid});
  for (const LiveGrant& grant : now.grants) {
    answer.insert(answer.end(), {NumberFor(grant.id), grant.units, grant.left, grant.until_ms.value_or(kMaxInteger)});
  }
  KeyPeriods periods(limiter, key, operation);
  for (const int64_t ago : periods.AgesWithUsage(limiter.policy().keep.value_or(0))) {
    const auto [span, used, limit, plan, paid, unpaid] = periods.At(ago);
    answer.insert(answer.end(),
                  {-ago, span.value().start_ms, span.value().end_ms, used, paid, unpaid, limit, NumberFor(plan)});
  }
  return answer;
}

Answer Execute(const ModelCommand& command, Registry& registry, ChangeLog& changes, const RangeReader& read_range) {
  const Operation operation = {command.now, changes};
  const ModelCommand::Target& target = command.targets.front();
  Limiter* limiter = registry.Find(target.name);
  if (limiter == nullptr) {
    registry.Create({.name = target.name, .policy = command.policy}, operation);
    return {};
  }
  SweepCrowdedLimiters(command, registry, operation);
  const Key key = limiter->Hash(target.key);
  switch (command.verb) {
    case ModelCommand::Verb::kDefine:
      return ExecuteDefine(command.policy, *limiter, operation);
    case ModelCommand::Verb::kDrop:
      registry.Drop(*limiter, operation);
      break;
    case ModelCommand::Verb::kOverride:
      return ExecuteOverride(command, *limiter, key, operation);
    case ModelCommand::Verb::kAssign:
      for (const ModelCommand::Target& each : command.targets) {
        Limiter& named = *registry.Find(each.name);
        LimitEditor(named, operation).Assign(named.Hash(each.key), command.plan);
      }
      break;
    case ModelCommand::Verb::kInfo:
      return InfoOf(*limiter, key, target.units, operation);
    case ModelCommand::Verb::kKeys:
      return ExecuteKeys(command, *limiter, operation, read_range);
    case ModelCommand::Verb::kTidy:
      LimitEditor(*limiter, operation).Tidy(static_cast<size_t>(target.units));
      break;
    case ModelCommand::Verb::kCheck:
      if (!command.id.empty() || command.max_wait_ms) return ExecuteRequest(command, registry, operation);
      return Flatten(Account(*limiter, key, operation).Check(target.units));
    case ModelCommand::Verb::kPeek:
      return Flatten(Account(*limiter, key, operation).Peek());
    case ModelCommand::Verb::kReset:
      Account(*limiter, key, operation).Reset();
      break;
    case ModelCommand::Verb::kAdjust:
      if (!command.id.empty()) return ExecuteRequest(command, registry, operation);
      return Flatten(Account(*limiter, key, operation).Adjust(target.units, command.age_ms));
    case ModelCommand::Verb::kCheckAll:
    case ModelCommand::Verb::kHold:
    case ModelCommand::Verb::kSettle:
      return ExecuteRequest(command, registry, operation);
    case ModelCommand::Verb::kStats:
      return StatsOf(*limiter, operation);
    case ModelCommand::Verb::kAnchor:
      SubscriptionEditor(*limiter, key, operation)
          .SetAnchor(command.moment_ms, command.fresh ? Changeover::kFresh : Changeover::kCarry);
      break;
    case ModelCommand::Verb::kGrant: {
      const auto refusal = SubscriptionEditor(*limiter, key, operation)
                               .SetGrant(command.id, {target.units, command.moment_ms.value_or(0)});
      return refusal == SubscriptionEditor::Refusal::kNone ? Answer() : kNoRoom;
    }
    case ModelCommand::Verb::kStanding:
      return SubscriptionOf(*limiter, key, operation);
  }
  return {};
}

std::string Describe(const ModelCommand& command) {
  constexpr std::array kVerbs = {"DEFINE", "DROP",     "OVERRIDE", "CHECK",  "PEEK",  "RESET",
                                 "ADJUST", "CHECKALL", "HOLD",     "SETTLE", "STATS", "ASSIGN",
                                 "INFO",   "KEYS",     "TIDY",     "ANCHOR", "GRANT", "STANDING"};
  std::ostringstream out;
  out << "steady " << command.now.steady_us << " wall " << command.now.wall_us << ' '
      << kVerbs.at(static_cast<size_t>(command.verb));
  for (const ModelCommand::Target& target : command.targets) {
    out << ' ' << target.name << ' ' << Quoted(target.key) << ' ' << target.units;
  }
  if (command.verb == ModelCommand::Verb::kDefine) out << ' ' << command.policy;
  if (command.own_limit) out << " limit " << *command.own_limit;
  if (command.age_ms > 0) out << " age " << command.age_ms;
  if (!command.id.empty()) out << " id " << command.id;
  if (command.ttl_ms > 0) out << " ttl " << command.ttl_ms;
  if (command.max_wait_ms) out << " maxwait " << *command.max_wait_ms;
  if (!command.plan.empty()) out << " plan " << command.plan;
  if (command.least_percent > 0) out << " above " << command.least_percent;
  if (command.banned) out << " banned";
  if (command.periods_ago > 0) out << " period " << command.periods_ago;
  if (command.moment_ms) out << " moment " << *command.moment_ms;
  if (command.fresh) out << " fresh";
  return out.str();
}

std::string Describe(const Answer& answer) {
  std::string text = "[";
  for (const int64_t number : answer) text += ' ' + std::to_string(number);
  return text + " ]";
}

}  // namespace hotkv
