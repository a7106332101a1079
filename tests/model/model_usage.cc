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
    : policy_(std::move(policy)),
      now_(now),
      period_(ModelPeriod(policy_, now.wall_ms())),
      closed_(static_cast<size_t>(policy_.keep.value_or(0))) {}

void ModelUsage::MoveTo(Now now) {
  EndOverridesUpTo(now.steady_us);
  now_ = now;
  if (policy_.algorithm != Algorithm::kFixedWindow) return;
  const bool ended = now.wall_ms() >= period_.second;
  if (ended) ClosePeriodsUpTo(now.wall_ms());
  const int64_t small_step_ms = std::min(kHour, period_.second - period_.first);
  if (ended || now.wall_ms() < period_.first - small_step_ms) period_ = ModelPeriod(policy_, now.wall_ms());
}

void ModelUsage::EndOverridesUpTo(int64_t steady_us) {
  for (; !ends_.empty() && ends_.begin()->first <= steady_us; ends_.erase(ends_.begin())) {
    const auto& [end_us, key] = *ends_.begin();
    now_.steady_us = end_us;
    BringUpToDate(key);
    overrides_.erase(key);
  }
}

void ModelUsage::ClosePeriodsUpTo(int64_t wall_ms) {
  const auto keep = static_cast<size_t>(policy_.keep.value_or(0));
  std::map<std::string, int64_t>& ended = closed_.emplace_front();
  for (const auto& [key, usage] : std::exchange(keys_, {})) {
    if (usage.level > 0) ended[key] = static_cast<int64_t>(usage.level / kTicksPerUnit);
  }
  int64_t end_ms = period_.second;
  for (size_t missed = 0; missed < keep; ++missed) {
    end_ms = ModelPeriod(policy_, end_ms).second;
    if (end_ms > wall_ms) break;
    closed_.emplace_front();
  }
  closed_.resize(keep);
}

void ModelUsage::Define(const Policy& policy) {
  for (const auto& [key, usage] : keys_) BringUpToDate(key);
  if (policy.window_ms != policy_.window_ms || policy.calendar != policy_.calendar ||
      policy.time_zone != policy_.time_zone) {
    period_ = ModelPeriod(policy, now_.wall_ms());
  }
  policy_ = policy;
  closed_.resize(static_cast<size_t>(policy.keep.value_or(0)));
}

void ModelUsage::Override(const std::string& key, std::optional<int64_t> limit, int64_t ttl_ms) {
  BringUpToDate(key);
  ends_.erase({overrides_[key].until_us, key});
  overrides_.erase(key);
  if (limit) overrides_[key] = {*limit, ttl_ms > 0 ? now_.steady_us + (ttl_ms * 1000) : 0};
  if (ttl_ms == 0) return;
  ends_.emplace(overrides_.at(key).until_us, key);
  has_had_override_with_end_ = true;
}

void ModelUsage::Assign(const std::string& key, const std::string& plan) {
  BringUpToDate(key);
  plans_.erase(key);
  if (!plan.empty()) plans_[key] = plan;
}

int64_t ModelUsage::UsedInClosedPeriod(const std::string& key, int64_t periods_ago) const {
  const auto& period = closed_.at(static_cast<size_t>(periods_ago - 1));
  return period.contains(key) ? period.at(key) : 0;
}

bool ModelUsage::HasClosedUsage() const {
  return std::ranges::any_of(closed_, [](const auto& period) { return !period.empty(); });
}

size_t ModelUsage::CountKeysOn(const std::string& plan) const {
  return static_cast<size_t>(std::ranges::count_if(plans_, [&plan](const auto& of) { return of.second == plan; }));
}

std::set<std::string> ModelUsage::KnownKeys() const {
  std::set<std::string> keys = ChargedKeys();
  const auto add = [&keys](const auto& by_key) {
    for (const auto& [key, value] : by_key) keys.insert(key);
  };
  add(overrides_);
  add(plans_);
  std::ranges::for_each(closed_, add);
  return keys;
}

std::set<std::string> ModelUsage::ChargedKeys() const {
  std::set<std::string> keys;
  for (const auto& [key, usage] : keys_) {
    if (Used(key) > 0) keys.insert(key);
  }
  return keys;
}

int64_t ModelUsage::LimitOf(const std::string& key) const {
  if (overrides_.contains(key)) return overrides_.at(key).limit;
  return plans_.contains(key) ? policy_.FindPlan(plans_.at(key))->limit : policy_.limit;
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
