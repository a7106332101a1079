#include "tests/model/model_limiter.h"

#include <algorithm>
#include <stdexcept>

#include "tests/model/model_calendar.h"

namespace hotkv {
namespace {

// So fine that every rate in the tests, thirds and sevenths included, drains whole ticks in a microsecond.
constexpr __int128_t kTicksPerUnit = __int128_t{1'000'000'000'000'000} * 3 * 7 * 11 * 13;

void AddToTotal(int64_t& total, int64_t units) {
  total = static_cast<int64_t>(std::min<__int128_t>(__int128_t{total} + units, kMaxInteger));
}

}  // namespace

ModelLimiter::ModelLimiter(Policy policy, Now now)
    : policy_(std::move(policy)), now_(now), period_(ModelPeriod(policy_, now.wall_ms())) {}

void ModelLimiter::MoveTo(Now now) {
  now_ = now;
  if (policy_.algorithm != Algorithm::kFixedWindow) return;
  const bool ended = now.wall_ms() >= period_.second;
  if (ended) keys_.clear();
  const int64_t small_step_ms = std::min(kHour, period_.second - period_.first);
  if (ended || now.wall_ms() < period_.first - small_step_ms) period_ = ModelPeriod(policy_, now.wall_ms());
}

void ModelLimiter::Define(const Policy& policy) {
  for (const auto& [key, usage] : keys_) BringUpToDate(key);
  if (policy.window_ms != policy_.window_ms || policy.calendar != policy_.calendar ||
      policy.time_zone != policy_.time_zone) {
    period_ = ModelPeriod(policy, now_.wall_ms());
  }
  policy_ = policy;
}

void ModelLimiter::Override(const std::string& key, std::optional<int64_t> limit) {
  BringUpToDate(key);
  overrides_.erase(key);
  if (limit) overrides_[key] = *limit;
}

Answer ModelLimiter::Check(const std::string& key, int64_t cost) {
  Answer decision = Weigh(key, cost);
  if (decision[kAllowed] == 0) {
    CountDenial(cost);
  } else if (cost > 0 && HasRoomFor({key})) {
    Spend(key, cost);
    AddToTotal(totals_.allowed, cost);
    decision[kRemaining] = LimitOf(key) - WholeUnitsUsed(key);
  } else if (cost > 0 && !policy_.shadow) {
    return kNoRoom;
  }
  return Shorten(decision);
}

Answer ModelLimiter::Adjust(const std::string& key, int64_t delta, int64_t age_ms) {
  const int64_t before = WholeUnitsUsed(key);
  if (delta < 0) {
    GiveBack(key, -Ticks{delta}, age_ms);
    AddToTotal(totals_.refunded, before - WholeUnitsUsed(key));
  } else if (delta > 0 && HasRoomFor({key})) {
    Spend(key, std::min(delta, kMaxInteger - before));
    AddToTotal(totals_.charged, WholeUnitsUsed(key) - before);
  } else if (delta > 0 && !policy_.shadow) {
    return kNoRoom;
  }
  return policy_.shadow ? Waved(Weigh(key, 1)) : Weigh(key, 1);
}

Answer ModelLimiter::Stats() const {
  return {WindowMs(), totals_.allowed, totals_.denied, totals_.charged, totals_.refunded};
}

Answer ModelLimiter::Weigh(const std::string& key, int64_t cost) {
  const int64_t limit = LimitOf(key);
  const Ticks spare = (limit * kTicksPerUnit) - UsedAfter(key, 0);
  const auto remaining = static_cast<int64_t>(std::max<Ticks>(spare, 0) / kTicksPerUnit);
  const int64_t retry_after_ms = limit == 0 || cost > limit ? -1 : WaitUntilUsedIsAtMost(key, limit - cost);
  const int64_t reset_ms = WaitUntilUsedIsAtMost(key, 0);
  const int64_t next_ms = remaining == limit ? reset_ms : WaitUntilUsedIsAtMost(key, limit - (remaining + 1));
  return {retry_after_ms == 0 ? 1 : 0, remaining, retry_after_ms, limit, WholeUnitsUsed(key), next_ms, reset_ms};
}

void ModelLimiter::CountDenial(int64_t cost) { AddToTotal(totals_.denied, cost); }

bool ModelLimiter::HasRoomFor(const std::vector<std::string>& keys) {
  const auto added = std::ranges::count_if(keys, [this](const std::string& key) { return UsedAfter(key, 0) == 0; });
  return policy_.max_keys == 0 || added == 0 || std::ssize(KeysInUse()) + added <= policy_.max_keys;
}

std::vector<std::string> ModelLimiter::KeysInUse() {
  std::vector<std::string> keys;
  for (const auto& [key, usage] : keys_) {
    if (UsedAfter(key, 0) > 0) keys.push_back(key);
  }
  return keys;
}

int64_t ModelLimiter::LimitOf(const std::string& key) const {
  return overrides_.contains(key) ? overrides_.at(key) : policy_.limit;
}

int64_t ModelLimiter::WindowMs() const {
  return policy_.algorithm == Algorithm::kFixedWindow ? period_.second - period_.first : policy_.window_ms;
}

ModelLimiter::Ticks ModelLimiter::DrainPerMicrosecond(const std::string& key) const {
  constexpr Ticks kFastest = 1'000'000 * kTicksPerUnit;
  const int64_t limit = LimitOf(key) == 0 ? policy_.limit : LimitOf(key);
  const Ticks ticks = policy_.rate ? static_cast<Ticks>(policy_.rate->nanos()) * (kTicksPerUnit / 1'000'000'000'000'000)
                                   : kTicksPerUnit / 1000;
  const int64_t divisor = policy_.rate ? policy_.limit : policy_.window_ms;
  if (ticks * limit % divisor != 0) throw std::logic_error("the model cannot hold this rate exactly");
  return std::min(ticks * limit / divisor, kFastest);
}

ModelLimiter::Ticks ModelLimiter::UsedAfter(const std::string& key, Ticks wait_us) const {
  const auto found = keys_.find(key);
  if (found == keys_.end()) return 0;
  const KeyUsage& usage = found->second;
  if (policy_.algorithm == Algorithm::kFixedWindow) {
    return now_.wall_us + wait_us < Ticks{period_.second} * 1000 ? usage.level : 0;
  }
  if (IsBucket(policy_)) {
    const Ticks elapsed_us = now_.steady_us + wait_us - usage.as_of_us;
    const Ticks drain = DrainPerMicrosecond(key);
    return elapsed_us > usage.level / drain ? 0 : usage.level - (elapsed_us * drain);
  }
  const Ticks opens_after_ms = ((now_.steady_us + wait_us) / 1000) - policy_.window_ms;
  Ticks used = 0;
  for (const Spent& spent : usage.charges) used += spent.time_ms > opens_after_ms ? spent.units * kTicksPerUnit : 0;
  return used;
}

int64_t ModelLimiter::WholeUnitsUsed(const std::string& key) const {
  return static_cast<int64_t>((UsedAfter(key, 0) + kTicksPerUnit - 1) / kTicksPerUnit);
}

int64_t ModelLimiter::WaitUntilUsedIsAtMost(const std::string& key, int64_t units) const {
  const auto is_enough = [&](Ticks wait_ms) { return UsedAfter(key, wait_ms * 1000) <= units * kTicksPerUnit; };
  Ticks too_short = -1;
  Ticks enough = 0;
  while (!is_enough(enough)) {
    if (enough == kMaxInteger) return kMaxInteger;
    too_short = std::exchange(enough, (2 * enough) + 1);
  }
  while (enough - too_short > 1) {
    const Ticks middle = (enough + too_short) / 2;
    (is_enough(middle) ? enough : too_short) = middle;
  }
  return static_cast<int64_t>(enough);
}

ModelLimiter::KeyUsage& ModelLimiter::BringUpToDate(const std::string& key) {
  const Ticks used = UsedAfter(key, 0);
  KeyUsage& usage = keys_[key];
  usage.level = used;
  usage.as_of_us = now_.steady_us;
  std::erase_if(usage.charges, [this](Spent spent) { return spent.time_ms <= now_.steady_ms() - policy_.window_ms; });
  return usage;
}

void ModelLimiter::Spend(const std::string& key, int64_t units) {
  KeyUsage& usage = BringUpToDate(key);
  usage.level += units * kTicksPerUnit;
  if (policy_.algorithm == Algorithm::kSlidingWindow) usage.charges.push_back({now_.steady_ms(), units});
}

void ModelLimiter::GiveBack(const std::string& key, Ticks units, int64_t age_ms) {
  KeyUsage& usage = BringUpToDate(key);
  // After a small step back the clock stands before the period, and a charge made just now is still part of it.
  const bool before_period = std::max(now_.wall_ms(), period_.first) - age_ms < period_.first;
  if (policy_.algorithm == Algorithm::kFixedWindow && before_period) return;
  usage.level = std::max<Ticks>(0, usage.level - (units * kTicksPerUnit));
  for (size_t i = usage.charges.size(); i-- > 0;) {
    Spent& spent = usage.charges[i];
    if (spent.time_ms > now_.steady_ms() - age_ms) continue;
    const auto returned = static_cast<int64_t>(std::min<Ticks>(units, spent.units));
    spent.units -= returned;
    units -= returned;
  }
}

Answer ModelLimiter::Shorten(Answer decision) const {
  decision.resize(kNext);
  if (decision[kRetryAfter] == -1) decision[kRetryAfter] = WindowMs();
  return policy_.shadow ? Waved(decision) : decision;
}

}  // namespace hotkv
