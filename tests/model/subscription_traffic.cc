// The part of Traffic that draws for the limiter with subscriptions.
#include "tests/model/model_calendar.h"
#include "tests/model/traffic.h"
#include "tests/model/values.h"

namespace hotkv {

void Traffic::KeepToSubscriptions() {
  // No years, since a crash that loses two of them makes the clock doubted.
  Policy policy = Fixed(0, random_.Pick({kSecond, kMinute, kHour}));
  if (!random_.OneIn(3)) {
    policy =
        Fixed(0, random_.Pick({CalendarUnit::kDay, CalendarUnit::kWeek, CalendarUnit::kMonth, CalendarUnit::kMonth}),
              random_.Pick({"", "Asia/Kolkata"}));
  }
  policy.keep = random_.Pick({0, 1, 3, 5});
  subscriptions_ = policy;
}

int64_t Traffic::DrawPartOfPeriodMs() {
  const auto [start_ms, end_ms] = ModelPeriod(subscriptions_.value(), kTestStart.wall_ms());
  return random_.Between(0, (end_ms - start_ms) * random_.Pick({1, 1, 1, 1, 1, 1, 2, 4, 8, 60}) / 30);
}

// Some end exactly at a turn or at the end of a grant.
int64_t Traffic::DrawSubscriberPauseUs(Now now) {
  const int64_t until_deadline_us = (deadline_ms_ * 1000) - now.wall_us - random_.Pick({0, 0, 1});
  return until_deadline_us > 0 && random_.OneIn(12) ? until_deadline_us
                                                    : DrawPartOfPeriodMs() * 1000 * random_.Between(0, 1);
}

// Empty for DEFAULT.
std::optional<int64_t> Traffic::DrawAnchorMs(std::optional<int64_t> anchor_ms, Now now) {
  const int64_t turn_ms = NextTurnMs(subscriptions_.value(), anchor_ms, now.wall_ms());
  const int64_t last_of_january_ms = kTestStart.wall_ms() + (30 * kDay) + random_.Between(0, kDay);
  if (random_.OneIn(4)) return std::nullopt;
  return random_.Pick({turn_ms, last_of_january_ms, now.wall_ms() + random_.Between(-2, 70) * kSecond,
                       now.wall_ms() - (9 * DrawPartOfPeriodMs())});
}

ModelCommand Traffic::DrawForSubscribers(const Model& model, Now now) {
  using enum ModelCommand::Verb;
  const std::string& key = kSubscribers[random_.Below(kSubscribers.size())];
  ModelCommand command = {.verb = kCheck, .now = now, .targets = {{kSubscriptions, key, random_.Between(0, 9)}}};
  int64_t& units = command.targets.front().units;
  if (!model.subscriptions() || random_.OneIn(40)) {
    command.verb = kDefine;
    command.policy = subscriptions_.value();
    command.policy.limit = random_.Pick({0, 5, 20});
    command.policy.plans = {{"pro", random_.Pick({30, 40})}, {"off", 0}};
    return command;
  }
  if (deadline_ms_ < now.wall_ms()) deadline_ms_ = model.subscriptions()->PeriodEndOf(key);
  command.verb = random_.Pick({kCheck, kCheck, kCheck, kCheckAll, kAdjust, kAdjust, kStanding, kStanding, kGrant,
                               random_.Pick({kHold, kSettle, kKeys, kAnchor}),
                               random_.Pick({kStanding, kAssign, kOverride, kReset, kTidy})});
  // Ids of grants come again only within the time for which they are surely remembered.
  const int64_t season = now.wall_ms() / (100 * kDay);
  if (command.verb == kGrant) {
    command.id = std::to_string((season * 10) + random_.Between(0, 5));
    units = random_.Pick<int64_t>({0, units, units * 5});
    if (random_.OneIn(2))
      command.moment_ms = random_.Pick({deadline_ms_, now.wall_ms(), now.wall_ms() + (9 * DrawPartOfPeriodMs())});
  } else if (command.verb == kAnchor) {
    command.fresh = random_.OneIn(2);
    command.moment_ms = DrawAnchorMs(model.subscriptions()->AnchorOf(key), now);
  } else if (command.verb == kHold || command.verb == kSettle) {
    // A SETTLE leaves a receipt, so no id comes back after one.
    command.id = std::to_string(command.verb == kHold ? ++last_hold_ : last_hold_++);
    command.ttl_ms = 1 + (3 * DrawPartOfPeriodMs());
    units *= command.verb == kHold ? 1 : 3;
  } else if (command.verb == kAdjust) {
    units *= random_.Pick({-3, -1, -1, 2});
    if (random_.OneIn(3)) command.age_ms = 9 * DrawPartOfPeriodMs();
  } else if (command.verb == kOverride) {
    if (random_.OneIn(2)) command.own_limit = random_.Pick({0, 7, 50});
    if (command.own_limit && random_.OneIn(2)) command.ttl_ms = 1 + (9 * DrawPartOfPeriodMs());
  } else if (command.verb == kAssign) {
    command.plan = random_.Pick({"", "", "pro", "pro", "off"});
  } else if (command.verb == kKeys) {
    command.periods_ago = random_.Between(0, subscriptions_->keep.value_or(0));
    ++units;
  }
  return command;
}

}  // namespace hotkv
