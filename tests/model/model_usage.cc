#include "tests/model/model_usage.h"

#include <algorithm>
#include <stdexcept>

#include "tests/model/model_calendar.h"

namespace hotkv {
namespace {

// So fine that every rate in the tests, thirds and sevenths included, drains whole ticks in a microsecond.
constexpr Wide kTicksPerUnit = Wide{1'000'000'000'000'000} * 3 * 7 * 11 * 13;

}  // namespace

ModelUsage::ModelUsage(Policy policy, Now now)
    : policy_(std::move(policy)), now_(now), period_(ModelPeriod(policy_, now.wall_ms())) {}

void ModelUsage::MoveTo(Now now) {
  now_ = now;
  if (policy_.algorithm != Algorithm::kFixedWindow) return;
  const bool ended = now.wall_ms() >= period_.second;
  if (ended) keys_.clear();
  const int64_t small_step_ms = std::min(kHour, period_.second - period_.first);
  if (ended || now.wall_ms() < period_.first - small_step_ms) period_ = ModelPeriod(policy_, now.wall_ms());
}

void ModelUsage::Define(const Policy& policy) {
  for (const auto& [key, usage] : keys_) BringUpToDate(key);
  if (policy.window_ms != policy_.window_ms || policy.calendar != policy_.calendar ||
      policy.time_zone != policy_.time_zone) {
    period_ = ModelPeriod(policy, now_.wall_ms());
  }
  policy_ = policy;
}

void ModelUsage::Override(const std::string& key, std::optional<int64_t> limit) {
  BringUpToDate(key);
  overrides_.erase(key);
  if (limit) overrides_[key] = *limit;
}

std::set<std::string> ModelUsage::ChargedKeys() const {
  std::set<std::string> keys;
  for (const auto& [key, usage] : keys_) {
    if (Used(key) > 0) keys.insert(key);
  }
  return keys;
}

int64_t ModelUsage::LimitOf(const std::string& key) const {
  return overrides_.contains(key) ? overrides_.at(key) : policy_.limit;
}

int64_t ModelUsage::WindowMs() const {
  return policy_.algorithm == Algorithm::kFixedWindow ? period_.second - period_.first : policy_.window_ms;
}

ModelUsage::Ticks ModelUsage::DrainPerMicrosecond(const std::string& key) const {
  constexpr Ticks kFastest = 1'000'000 * kTicksPerUnit;
  const int64_t limit = LimitOf(key) == 0 ? policy_.limit : LimitOf(key);
  const Ticks ticks = policy_.rate ? static_cast<Ticks>(policy_.rate->nanos()) * (kTicksPerUnit / 1'000'000'000'000'000)
                                   : kTicksPerUnit / 1000;
  const int64_t divisor = policy_.rate ? policy_.limit : policy_.window_ms;
  if (ticks * limit % divisor != 0) throw std::logic_error("the model cannot hold this rate exactly");
  return std::min(ticks * limit / divisor, kFastest);
}

ModelUsage::Ticks ModelUsage::UsedAfter(const std::string& key, Ticks wait_us) const {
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

int64_t ModelUsage::Used(const std::string& key) const {
  return static_cast<int64_t>((UsedAfter(key, 0) + kTicksPerUnit - 1) / kTicksPerUnit);
}

int64_t ModelUsage::WaitUntilAtMost(const std::string& key, int64_t units) const {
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

ModelUsage::KeyUsage& ModelUsage::BringUpToDate(const std::string& key) {
  const Ticks used = UsedAfter(key, 0);
  KeyUsage& usage = keys_[key];
  usage.level = used;
  usage.as_of_us = now_.steady_us;
  std::erase_if(usage.charges, [this](Spent spent) { return spent.time_ms <= now_.steady_ms() - policy_.window_ms; });
  return usage;
}

int64_t ModelUsage::Charge(const std::string& key, int64_t units) {
  units = std::min(units, kMaxInteger - Used(key));
  KeyUsage& usage = BringUpToDate(key);
  usage.level += units * kTicksPerUnit;
  if (policy_.algorithm == Algorithm::kSlidingWindow) usage.charges.push_back({now_.steady_ms(), units});
  return units;
}

int64_t ModelUsage::Refund(const std::string& key, Wide units, int64_t age_ms) {
  const int64_t before = Used(key);
  KeyUsage& usage = BringUpToDate(key);
  // After a small step back the clock stands before the period, and a charge made just now is still part of it.
  const bool before_period = std::max(now_.wall_ms(), period_.first) - age_ms < period_.first;
  if (policy_.algorithm == Algorithm::kFixedWindow && before_period) return 0;
  usage.level = std::max<Ticks>(0, usage.level - (units * kTicksPerUnit));
  for (size_t i = usage.charges.size(); i-- > 0;) {
    Spent& spent = usage.charges[i];
    if (spent.time_ms > now_.steady_ms() - age_ms) continue;
    const auto returned = static_cast<int64_t>(std::min<Ticks>(units, spent.units));
    spent.units -= returned;
    units -= returned;
  }
  return before - Used(key);
}

}  // namespace hotkv
