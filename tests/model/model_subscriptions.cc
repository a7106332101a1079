#include "tests/model/model_subscriptions.h"

#include <algorithm>
#include <chrono>
#include <numeric>

#include "tests/model/model_calendar.h"

namespace hotkv {
namespace {

int64_t TurnMs(const Policy& policy, int64_t anchor_ms, int64_t number) {
  namespace chrono = std::chrono;
  if (policy.calendar == CalendarUnit::kNone) return anchor_ms + (number * policy.window_ms);
  if (policy.calendar <= CalendarUnit::kWeek)
    return anchor_ms + (number * (policy.calendar == CalendarUnit::kDay ? 1 : 7) * kDay);
  const int64_t offset_ms = -MidnightMs({}, policy.time_zone);
  const chrono::sys_days first(chrono::days((anchor_ms + offset_ms) / kDay));
  chrono::year_month_day day = chrono::year_month_day(first) + chrono::months(number);
  if (!day.ok()) day = day.year() / day.month() / chrono::last;
  return anchor_ms + ((chrono::sys_days(day) - first).count() * kDay);
}

}  // namespace

int64_t NextTurnMs(const Policy& policy, std::optional<int64_t> anchor_ms, int64_t ms) {
  if (!anchor_ms) return ModelPeriod(policy, ms).second;
  int64_t number = (ms - *anchor_ms) / (TurnMs(policy, *anchor_ms, 12) - *anchor_ms) * 12;
  while (TurnMs(policy, *anchor_ms, number) > ms) --number;
  while (TurnMs(policy, *anchor_ms, number) <= ms) ++number;
  return TurnMs(policy, *anchor_ms, number);
}

ModelSubscriptions::ModelSubscriptions(Policy policy, Now now) : policy_(std::move(policy)), now_(now) {
  const auto [start_ms, end_ms] = ModelPeriod(policy_, now.wall_ms());
  for (const std::string& key : kSubscribers) customers_[key].period = {start_ms, end_ms};
}

Answer ModelSubscriptions::Run(const ModelCommand& command) {
  using enum ModelCommand::Verb;
  MoveTo(command.now);
  if (command.verb == kDefine) policy_ = command.policy;
  if (command.verb == kDefine || command.verb == kTidy) return {};
  if (command.verb == kKeys) return Keys(command);
  const std::string& key = command.targets.front().key;
  Customer& customer = customers_.at(key);
  if (command.verb == kAnchor) {
    Anchor(customer, command);
  } else if (command.verb == kGrant) {
    SetGrant(customer, command);
  } else if (command.verb == kAssign) {
    customer.plan = command.plan;
  } else if (command.verb == kOverride) {
    customer.own_limit = command.own_limit;
    customer.own_until_us = command.ttl_ms > 0 ? now_.steady_us + (command.ttl_ms * 1000) : kMaxInteger;
  } else if (command.verb == kReset) {
    customer.period = {customer.period.start_ms, customer.period.end_ms};
    for (Grant& grant : customer.grants) grant.paid_in_period = 0;
    holds_.EndAll(key);
  } else {
    return command.verb == kStanding ? Standing(key) : Request(command);
  }
  return {};
}

std::string ModelSubscriptions::Difference(Limiter& limiter, const Operation& operation) const {
  if (limiter.policy() != policy_) return "the policy differs";
  ModelSubscriptions expected = *this;
  expected.MoveTo(operation.now);
  for (const std::string& key : kSubscribers) {
    const Answer found = SubscriptionOf(limiter, limiter.Hash(key), operation);
    const Answer wanted = expected.Standing(key);
    if (found != wanted) return "key " + key + " is " + Describe(found) + ", not " + Describe(wanted);
  }
  return {};
}

void ModelSubscriptions::MoveTo(Now now) {
  now_ = now;
  holds_.MoveTo(now);
  for (auto& [key, customer] : customers_) {
    while (customer.period.end_ms <= now.wall_ms()) {
      const int64_t turn_ms = customer.period.end_ms;
      Close(customer, turn_ms, (turn_ms * 1000) + now.steady_us - now.wall_us - 1);
      customer.period.end_ms = NextTurnMs(policy_, customer.anchor_ms, turn_ms);
    }
  }
}

void ModelSubscriptions::Close(Customer& customer, int64_t end_ms, int64_t steady_us) const {
  Period& closed = customer.closed.emplace_front(std::exchange(customer.period, {end_ms}));
  closed.end_ms = end_ms;
  closed.limit = LimitBeneathBlock(customer, steady_us);
  closed.plan = customer.plan;
  customer.closed.resize(static_cast<size_t>(policy_.keep.value_or(0)));
  for (Grant& grant : customer.grants) grant.paid_in_period = 0;
}

void ModelSubscriptions::Anchor(Customer& customer, const ModelCommand& command) const {
  const std::optional<int64_t> moment_ms = command.moment_ms;
  if (moment_ms && customer.anchor_ms ? NextTurnMs(policy_, customer.anchor_ms, *moment_ms - 1) == *moment_ms
                                      : moment_ms == customer.anchor_ms) {
    return;
  }
  customer.anchor_ms = moment_ms;
  if (command.fresh) Close(customer, now_.wall_ms(), now_.steady_us);
  int64_t& end_ms = customer.period.end_ms = NextTurnMs(policy_, moment_ms, now_.wall_ms());
  if (command.fresh && policy_.window_ms == 0 && end_ms - now_.wall_ms() < kMinute)
    end_ms = NextTurnMs(policy_, moment_ms, end_ms);
}

void ModelSubscriptions::SetGrant(Customer& customer, const ModelCommand& command) {
  const auto found = std::ranges::find(customer.grants, command.id, &Grant::id);
  Grant& grant = found != customer.grants.end() ? *found : customer.grants.emplace_back(Grant{command.id});
  grant.units = command.targets.front().units;
  grant.until_ms = command.moment_ms.value_or(kMaxInteger);
}

Answer ModelSubscriptions::Request(const ModelCommand& command) {
  using enum ModelCommand::Verb;
  const auto& [name, key, units] = command.targets.front();
  Customer& customer = customers_.at(key);
  if (command.verb == kAdjust || command.verb == kSettle) {
    holds_.End(key, command.id);
    units >= 0 ? Charge(customer, units) : Refund(customer, -units, command.age_ms);
    return Weigh(key, 1);
  }
  const Answer before = Weigh(key, units);
  if (before[kAllowed] == 1 && command.verb == kHold) {
    holds_.Put(key, command.id, {.units = units, .until_us = now_.steady_us + (command.ttl_ms * 1000)});
  } else if (before[kAllowed] == 1) {
    Charge(customer, units);
  }
  Answer decision = Weigh(key, 1);
  for (const Field field : {kAllowed, kRetryAfter, kCurrent}) decision[field] = before[field];
  if (command.verb == kCheck) return Short(key, decision);
  decision.insert(decision.begin(), {before[kAllowed], before[kRetryAfter]});
  return decision;
}

void ModelSubscriptions::Charge(Customer& customer, int64_t units) const {
  Period& period = customer.period;
  int64_t owed =
      units - std::clamp<int64_t>(LimitBeneathBlock(customer, now_.steady_us) - (period.used - period.paid), 0, units);
  for (const size_t place : InOrder(customer)) {
    Grant& grant = customer.grants[place];
    const int64_t taken = std::min(owed, Left(grant));
    for (int64_t* count : {&grant.spent, &grant.paid_in_period, &period.paid}) *count += taken;
    owed -= taken;
  }
  period.unpaid += owed;
  period.used += units;
}

void ModelSubscriptions::Refund(Customer& customer, int64_t units, int64_t age_ms) const {
  Period& period = customer.period;
  if (now_.wall_ms() - age_ms < period.start_ms) return;
  units = std::min(units, period.used);
  period.used -= units;
  const int64_t cancelled = std::min(units, period.unpaid);
  period.unpaid -= cancelled;
  units -= cancelled;
  std::vector<size_t> order = InOrder(customer);
  std::ranges::reverse(order);
  for (const size_t place : order) {
    Grant& grant = customer.grants[place];
    const int64_t back = std::min(units, grant.paid_in_period);
    for (int64_t* count : {&grant.spent, &grant.paid_in_period, &period.paid, &units}) *count -= back;
  }
}

Answer ModelSubscriptions::Weigh(const std::string& key, int64_t cost) const {
  const Customer& customer = customers_.at(key);
  const Period& period = customer.period;
  const int64_t held = Held(key);
  const int64_t turn_ms = period.end_ms - now_.wall_ms();
  const int64_t reset_ms = period.used > 0 ? turn_ms : 0;
  const std::optional<int64_t> own_limit = LimitOf(customer);
  if (!own_limit) return {0, 0, -1, 0, period.used + held, held == 0 ? reset_ms : 0, reset_ms};

  const int64_t limit = *own_limit;
  const int64_t credits = Credits(customer);
  const int64_t room = std::max<int64_t>(0, limit - (period.used - period.paid)) + credits;
  const auto fits_beside = [&](int64_t of_holds) {
    return cost + of_holds <= room && (credits > 0 || period.used - period.paid + of_holds <= limit);
  };
  int64_t wait_ms = 0;
  if (!fits_beside(0)) {
    wait_ms = cost > limit + credits ? -1 : turn_ms;
  } else if (!fits_beside(held)) {
    wait_ms = cost + held <= limit + credits ? std::min<int64_t>(1000, turn_ms) : 1000;
    for (const auto& [id, hold] : holds_.Of(key))
      wait_ms = std::min(wait_ms, (hold.until_us - now_.steady_us + 999) / 1000);
  }
  const int64_t remaining = std::max<int64_t>(0, room - held);
  return {wait_ms == 0 ? 1 : 0,
          remaining,
          wait_ms,
          limit + period.paid + credits,
          period.used + held,
          limit + credits - held > remaining ? turn_ms : 0,
          reset_ms};
}

Answer ModelSubscriptions::Short(const std::string& key, Answer decision) const {
  const Period& period = customers_.at(key).period;
  decision.resize(kNext);
  if (decision[kRetryAfter] == -1) decision[kRetryAfter] = period.end_ms - period.start_ms;
  return decision;
}

Answer ModelSubscriptions::Standing(const std::string& key) const {
  const Customer& customer = customers_.at(key);
  const Period& now = customer.period;
  Answer answer = Weigh(key, 1);
  answer.insert(answer.end(),
                {now.start_ms, now.end_ms, customer.anchor_ms.value_or(-1), Credits(customer), now.paid, now.unpaid});
  for (const size_t place : InOrder(customer)) {
    const Grant& grant = customer.grants[place];
    if (Left(grant) > 0) answer.insert(answer.end(), {NumberFor(grant.id), grant.units, Left(grant), grant.until_ms});
  }
  int64_t ago = 0;
  for (const auto& [start_ms, end_ms, used, paid, unpaid, limit, plan] : customer.closed) {
    ++ago;
    if (used > 0) answer.insert(answer.end(), {-ago, start_ms, end_ms, used, paid, unpaid, limit, NumberFor(plan)});
  }
  return answer;
}

Answer ModelSubscriptions::Keys(const ModelCommand& command) const {
  Answer answer;
  for (const auto& [key, customer] : customers_) {
    Period period = {.used = customer.period.used + Held(key), .limit = LimitOf(customer).value_or(0)};
    const auto ago = static_cast<size_t>(command.periods_ago);
    if (ago > 0) period = ago <= customer.closed.size() ? customer.closed[ago - 1] : Period();
    if (period.used > 0) answer.insert(answer.end(), {NumberFor(key), period.used, period.limit});
  }
  return answer;
}

std::vector<size_t> ModelSubscriptions::InOrder(const Customer& customer) {
  std::vector<size_t> places(customer.grants.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::sort(places, {}, [&](size_t place) { return std::pair(customer.grants[place].until_ms, place); });
  return places;
}

int64_t ModelSubscriptions::Left(const Grant& grant) const {
  return now_.wall_ms() < grant.until_ms ? std::max<int64_t>(0, grant.units - grant.spent) : 0;
}

int64_t ModelSubscriptions::Credits(const Customer& customer) const {
  int64_t credits = 0;
  for (const Grant& grant : customer.grants) credits += Left(grant);
  return credits;
}

int64_t ModelSubscriptions::Held(const std::string& key) const {
  int64_t units = 0;
  for (const auto& [id, hold] : holds_.Of(key)) units += hold.units;
  return units;
}

std::optional<int64_t> ModelSubscriptions::LimitOf(const Customer& customer) const {
  const bool has_override = customer.own_limit && now_.steady_us < customer.own_until_us;
  if (!has_override && customer.plan.empty()) return policy_.limit;
  const int64_t limit = has_override ? *customer.own_limit : policy_.FindPlan(customer.plan)->limit;
  return limit > 0 ? std::optional(limit) : std::nullopt;
}

int64_t ModelSubscriptions::LimitBeneathBlock(const Customer& customer, int64_t steady_us) const {
  if (customer.own_limit > 0 && steady_us < customer.own_until_us) return customer.own_limit.value();
  const Plan* plan = policy_.FindPlan(customer.plan);
  return plan != nullptr && plan->limit > 0 ? plan->limit : policy_.limit;
}

}  // namespace hotkv
