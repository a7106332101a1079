#include "tests/model/traffic.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <set>

#include "tests/model/values.h"

namespace hotkv {
namespace {

using Verb = ModelCommand::Verb;

constexpr int64_t kHugeLimit = 1'000'000'000'000'000'000;

const std::string& DrawName(const Model& model, Random& random) {
  return std::next(model.limiters().begin(), random.Between(0, std::ssize(model.limiters()) - 1))->first;
}

}  // namespace

bool HasRecurringRate(const Policy& policy) {
  return IsBucket(policy) && kHugeLimit % (policy.rate ? policy.limit : policy.window_ms) != 0;
}

Traffic::Traffic(Random& random, std::optional<Algorithm> algorithm)
    : random_(random),
      algorithm_(algorithm),
      wall_steps_back_(random.OneIn(2)),
      usual_pause_us_(random.Pick<int64_t>({700, 5'000, 40'000, 400'000})),
      percent_with_id_(algorithm == ConcurrencyAlgorithm() ? 80 : random.Pick<size_t>({0, 20, 50, 70})),
      percent_for_customers_(random.Pick<size_t>({0, 15, 40})) {}

std::vector<ModelCommand> Traffic::Draw(const Model& model, Now now) {
  if (subscriptions_) return {DrawForSubscribers(model, now)};
  if (model.limiters().empty() || random_.OneIn(25)) {
    return {DrawDefine(model, random_.Pick({"a", "b", "c", "d"}), now)};
  }
  const std::string& name = DrawName(model, random_);
  const Policy& policy = model.limiters().at(name).policy();
  ModelCommand command = {.verb = Verb::kCheck, .now = now, .targets = {{name, DrawKey(name), DrawCost(policy)}}};
  if (random_.Below(100) < percent_for_customers_) return DrawForCustomers(model, command);
  if (random_.Below(100) < percent_with_id_) return {DrawWithId(model, command)};
  const size_t choice = random_.Below(100);
  if (choice < 12) return {DrawParts(Verb::kCheckAll, model, now)};
  if (choice < 27) return {DrawAdjust(policy, command)};
  if (choice < 28) return {DrawDefine(model, name, now)};
  if (choice < 33) {
    ModelCommand reset = command;
    reset.verb = Verb::kReset;
    command.verb = Verb::kOverride;
    if (!random_.OneIn(3)) command.own_limit = DrawOwnLimit();
    return HasRecurringRate(policy) ? std::vector{reset, command} : std::vector{command};
  }
  if (choice < 45) command.verb = random_.Pick({Verb::kReset, Verb::kPeek, Verb::kPeek, Verb::kStats});
  if (choice == 45 && random_.OneIn(2)) command.verb = Verb::kDrop;
  return {command};
}

std::vector<ModelCommand> Traffic::DrawCrowd(const Model& model, Now now) {
  std::vector<ModelCommand> commands = {DrawDefine(model, kCrowd, now)};
  const bool only_holds = IsConcurrency(commands.front().policy);
  for (size_t i = 0; i < kCrowdKeys; ++i) {
    ModelCommand command = {.verb = Verb::kCheck, .now = now, .targets = {{kCrowd, std::to_string(i), 1}}};
    if (only_holds || percent_with_id_ > 0) command.id = "x";
    if (only_holds || (percent_with_id_ > 0 && random_.OneIn(2))) {
      command.verb = Verb::kHold;
      command.ttl_ms = DrawTimeMs();
    }
    commands.push_back(command);
  }
  // A limiter that exists may refuse the policy.
  if (percent_for_customers_ > 0 && !model.limiters().contains(kCrowd))
    AddCustomersToCrowd(Policy(commands.front().policy), now, commands);
  return commands;
}

Now Traffic::Pass(Now now) {
  if (subscriptions_) return Later(now, DrawSubscriberPauseUs(now));
  const int64_t pause_us = DrawPauseUs();
  return Later(now, pause_us, random_.OneIn(60) ? DrawWallStepUs(now) : 0);
}

int64_t Traffic::WallAfterStop(Now now) {
  if (subscriptions_) return now.wall_us + DrawSubscriberPauseUs(now);
  return SystemWallUs(now) + DrawPauseUs() + (random_.OneIn(5) ? DrawWallStepUs(now) : 0);
}

std::vector<ModelCommand> Traffic::Glances(const Model& model, Now now) const {
  std::vector<ModelCommand> commands;
  for (const auto& [name, limiter] : model.limiters()) {
    if (limiter.policy().algorithm == Algorithm::kFixedWindow) {
      commands.push_back({.verb = Verb::kStats, .now = now, .targets = {{name}}});
    }
  }
  return commands;
}

Policy Traffic::DrawPolicy(Algorithm algorithm) {
  Policy policy = {.algorithm = algorithm,
                   .limit = random_.Pick<int64_t>({1, 2, 3, 5, 7, 8, 10, 20, 100, 1000, kHugeLimit}),
                   .window_ms = random_.Pick<int64_t>({1, 7, 20, 250, 1000, 1300, 4000, kMinute, 1'000'000})};
  if (IsBucket(policy) && policy.limit != kHugeLimit && random_.OneIn(2)) {
    policy.rate = Rate::Parse(random_.Pick({"0.001", "0.1", "0.3", "1", "2.5", "17", "999.999"}));
  }
  if (algorithm == Algorithm::kFixedWindow && random_.OneIn(2)) {
    policy.window_ms = 0;
    policy.calendar =
        random_.Pick({CalendarUnit::kDay, CalendarUnit::kWeek, CalendarUnit::kMonth, CalendarUnit::kYear});
    policy.time_zone = random_.Pick({"", "Asia/Kolkata", "Europe/Berlin"});
  }
  return policy;
}

int64_t Traffic::DrawPauseUs() {
  if (random_.OneIn(300)) return random_.Between(0, 40 * kDay * 1000);
  if (random_.OneIn(30)) return random_.Pick<int64_t>({7, 20, 250, 1000, 4000, kMinute}) * 1000;
  // Whole milliseconds land exactly on the moments at which units come back.
  const int64_t pause_us = random_.Between(0, 2 * usual_pause_us_);
  return random_.OneIn(4) ? pause_us : pause_us / 1000 * 1000;
}

int64_t Traffic::DrawWallStepUs(Now now) {
  if (wall_steps_back_ && random_.OneIn(2)) return now.jumps.doubted_us != 0 ? -now.jumps.doubted_us : -last_step_us_;
  const int64_t most_ms = random_.Pick({5 * kSecond, 2 * kHour, 40 * kDay, (wall_steps_back_ ? 1000 : 40) * kDay});
  const int64_t step_us = random_.Between(kLeastJumpUs, most_ms * 1000);
  return last_step_us_ = wall_steps_back_ && random_.OneIn(2) ? -step_us : step_us;
}

// Mostly a few of the usual pauses, so that requests arrive before, at and after its end.
int64_t Traffic::DrawTimeMs() {
  if (random_.OneIn(4)) return random_.Pick<int64_t>({1, 7, 20, 250, 1000, 4000, kMinute, kDay, kMaxWindowMs});
  return random_.Between(1, 1 + (usual_pause_us_ / random_.Pick({300, 20})));
}

Algorithm Traffic::DrawAlgorithm() {
  if (!algorithm_ && percent_with_id_ > 0 && random_.OneIn(6)) return ConcurrencyAlgorithm();
  return algorithm_.value_or(random_.Pick({Algorithm::kSlidingWindow, Algorithm::kSlidingWindow,
                                           Algorithm::kTokenBucket, Algorithm::kLeakyBucket, Algorithm::kFixedWindow}));
}

std::string Traffic::DrawKey(const std::string& name) {
  if (name == kCrowd) return std::to_string(random_.Below(random_.OneIn(2) ? 12 : kCrowdKeys));
  return random_.Pick<std::string>({"k", "k", "j", "", std::string("\0\xFF", 2), "a key too long to be held inline"});
}

int64_t Traffic::DrawCost(const Policy& policy) {
  if (random_.OneIn(2)) return 1;
  if (random_.OneIn(8)) return random_.Pick<int64_t>({0, policy.limit, policy.limit + 1});
  return random_.Between(1, (policy.limit / 3) + 1);
}

ModelCommand Traffic::DrawDefine(const Model& model, const std::string& name, Now now) {
  const ModelLimiter* old = model.limiters().contains(name) ? &model.limiters().at(name) : nullptr;
  Policy policy = DrawPolicy(old != nullptr ? old->policy().algorithm : DrawAlgorithm());
  if (old != nullptr) {
    const bool would_round =
        HasRecurringRate(old->policy()) || (HasRecurringRate(policy) && old->usage.has_had_override_with_end());
    if (would_round || random_.OneIn(old->policy().keep ? 2 : 5)) policy = old->policy();
  }
  if (percent_for_customers_ > 0) AddCustomerOptions(policy, old);
  policy.shadow = random_.OneIn(7);
  policy.remember_ms = random_.OneIn(4) ? 0 : DrawTimeMs();
  // In a large table, a key that has run out may hold its place until the next sweep.
  policy.max_keys = name != kCrowd && random_.OneIn(5) ? random_.Between(1, 4) : 0;
  return {.verb = Verb::kDefine, .now = now, .targets = {{name}}, .policy = policy};
}

int64_t Traffic::DrawOwnLimit() { return random_.Pick<int64_t>({0, 1, 3, 7, 10, 64, 1000, kMaxInteger}); }

ModelCommand Traffic::DrawAdjust(const Policy& policy, ModelCommand command) {
  command.verb = Verb::kAdjust;
  int64_t& delta = command.targets.front().units;
  delta *= random_.Pick<int64_t>({-1, -1, -2, 1, 3});
  if (random_.OneIn(80)) delta = random_.Pick({kMaxInteger, std::numeric_limits<int64_t>::min()});
  if (random_.OneIn(2)) {
    command.age_ms = random_.Between(0, random_.Pick({usual_pause_us_ / 100, policy.window_ms, 2 * kDay}));
  }
  return command;
}

ModelCommand Traffic::DrawParts(Verb verb, const Model& model, Now now) {
  ModelCommand command = {.verb = verb, .now = now};
  std::set<std::pair<std::string, std::string>> taken;
  for (int64_t tries = random_.Between(1, 4); tries > 0; --tries) {
    const std::string& name = DrawName(model, random_);
    const std::string key = DrawKey(name);
    if (!taken.emplace(name, key).second) continue;
    command.targets.push_back({name, key, DrawCost(model.limiters().at(name).policy())});
  }
  return command;
}

ModelCommand Traffic::DrawWithId(const Model& model, ModelCommand check) {
  constexpr size_t kRecent = 6;
  const std::optional<ModelCommand> sequel = random_.OneIn(2) ? DrawSequel(model, check.now) : std::nullopt;
  if (sequel) return *sequel;

  const Policy& policy = model.limiters().at(check.targets.front().name).policy();
  const Verb verb = random_.Pick({Verb::kCheck, Verb::kCheck, Verb::kCheck, Verb::kAdjust, Verb::kCheckAll, Verb::kHold,
                                  Verb::kHold, Verb::kHold, Verb::kSettle});
  ModelCommand command = check;
  if (verb == Verb::kAdjust) {
    command = DrawAdjust(policy, check);
  } else if (verb != Verb::kCheck) {
    command = DrawParts(verb, model, check.now);
  } else if (!random_.OneIn(3) && (IsBucket(policy) || random_.OneIn(10))) {
    command.max_wait_ms = random_.OneIn(8) ? 0 : DrawTimeMs();
    if (random_.OneIn(4)) return command;
  }
  command.id = random_.OneIn(4) ? random_.Pick({"x", "y"}) : std::to_string(random_.Below(1000));
  if (verb == Verb::kHold) command.ttl_ms = DrawTimeMs();
  recent_.push_back(command);
  if (recent_.size() > kRecent) recent_.pop_front();
  return command;
}

std::optional<ModelCommand> Traffic::DrawSequel(const Model& model, Now now) {
  if (recent_.empty()) return std::nullopt;
  ModelCommand& earlier = recent_[random_.Below(recent_.size())];
  const auto exists = [&model](const ModelCommand::Target& target) { return model.limiters().contains(target.name); };
  if (!std::ranges::all_of(earlier.targets, exists)) return std::nullopt;
  earlier.now = now;
  if (random_.OneIn(3)) return earlier;

  ModelCommand command = {.now = now, .targets = earlier.targets, .id = earlier.id};
  command.verb = earlier.verb == Verb::kHold && !random_.OneIn(5)
                     ? random_.Pick({Verb::kHold, Verb::kSettle})
                     : random_.Pick({Verb::kCheck, Verb::kCheckAll, Verb::kAdjust, Verb::kHold, Verb::kSettle});
  if (command.verb == Verb::kHold) command.ttl_ms = DrawTimeMs();
  if (command.verb == Verb::kCheck || command.verb == Verb::kAdjust || random_.OneIn(6)) command.targets.resize(1);
  for (ModelCommand::Target& target : command.targets) {
    const bool is_refund = target.units < 0 && command.verb != Verb::kAdjust;
    if (is_refund || random_.OneIn(3)) target.units = DrawCost(model.limiters().at(target.name).policy());
  }
  if (random_.OneIn(2)) earlier = command;
  return command;
}

}  // namespace hotkv
