#include "limiter/periods/periods.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <span>
#include <utility>

#include "limiter/subscriptions/turns.h"
#include "limiter/time/wall_clock.h"

namespace hotkv {
namespace {

// A clock that keeps jumping adds one with each jump. At this many, those that share their dates become one.
constexpr size_t kMostPastPeriods = 128;

// False if no such number was listed.
bool UnlistFrom(PeriodHistory& history, uint64_t number) {
  return std::erase_if(history.past, [number](const PastPeriod& past) { return past.last >= number; }) > 0;
}

int64_t GraceEndUs(Now now, int64_t at_most_ms) {
  return now.running_us() + (std::clamp<int64_t>(at_most_ms, 0, kGraceUs / 1000) * 1000);
}

}  // namespace

void Periods::Start(Now now) {
  LoadHistory({.listed = true,
               .lead_us = now.jumps.lead_us,
               .skew_us = now.steady_us - now.wall_us,
               .undated = now.jumps.doubted_us != 0});
}

void Periods::LoadHistory(PeriodHistory history) {
  *history_ = std::move(history);
  review_at_us_ = std::numeric_limits<int64_t>::min();
}

bool Periods::LoadCurrent(const Period& current) {
  if (!UnlistFrom(*history_, current.number) && current == current_) return false;
  current_ = current;
  review_at_us_ = std::numeric_limits<int64_t>::min();
  return true;
}

bool Periods::LoadRegularCurrent(const Period& current) {
  if (history_->listed && current != current_) {
    const uint64_t first_kept = history_->past.empty() ? current_.number : history_->past.front().first;
    LoadHistory({.first_kept = static_cast<int64_t>(std::min(first_kept, current.number))});
  }
  return LoadCurrent(current);
}

Periods::Moved Periods::Review(const Policy& policy, const Now& now) {
  const Period period_before = current_;
  const PeriodHistory history_before = *history_;
  // The tally and the history are loaded apart. If they disagree, the tally counts, so no number is listed twice.
  UnlistFrom(*history_, current_.number);
  std::erase_if(history_->former_limits,
                [this](const FormerLimits& former) { return former.before > current_.number; });
  if (!history_->listed) ListRegularPast(policy, now);
  // The time up to a jump has passed in the usual way, even if nobody has looked.
  const int64_t wall_before_ms = (now.running_us() + history_->lead_us) / 1000;
  if (wall_before_ms >= current_.span.end_ms) MoveTo(PeriodHolding(policy, wall_before_ms, current_.span), now);
  if (now.jumps.lead_us != history_->lead_us || (now.jumps.doubted_us != 0) != history_->undated) {
    TakeJump(policy, now, wall_before_ms);
  }
  Tidy(policy, now);
  if (*history_ != history_before) return Moved::kDefinition;
  return current_ != period_before ? Moved::kTally : Moved::kNothing;
}

void Periods::ListRegularPast(const Policy& policy, Now now) {
  const auto current = static_cast<int64_t>(current_.number);
  const int64_t first =
      std::max({current - policy.keep.value_or(0), std::exchange(history_->first_kept, 0), int64_t{1}});
  for (int64_t number = first; number < current; ++number) {
    const Span span = SpanOf(policy, current - number);
    const auto only = static_cast<uint64_t>(number);
    history_->past.push_back({.first = only, .last = only, .span = span, .shown = span, .ended_us = now.steady_us});
  }
  history_->listed = true;
  history_->skew_us = now.steady_us - now.wall_us;
}

void Periods::TakeJump(const Policy& policy, Now now, int64_t wall_before_ms) {
  PeriodHistory& history = *history_;
  const Span span = current_.span;
  const bool was_undated = std::exchange(history.undated, now.jumps.doubted_us != 0);
  const bool is_final = now.steady_us >= history.final_at_us;
  const auto misses_by = [&history](int64_t lead_us) { return std::abs(lead_us - history.left_lead_us); };
  const bool returns = misses_by(now.jumps.lead_us) < std::min(kClockLeewayUs, misses_by(history.lead_us));
  bool may_reopen = was_undated;
  for (PastPeriod& past : history.past) {
    may_reopen |= past.movable_until_us > now.running_us();
    // Dates that time has reached since cannot tell any more whether the clock was right to show them.
    if (!returns && (is_final || past.shown.start_ms <= span.start_ms)) past.shown = past.span;
  }
  if (history.past.size() >= kMostPastPeriods) JoinNumbers();
  const int64_t kept_ms = policy.keep.value_or(0) * span.length_ms();
  Spare(policy, GraceEndUs(now, span.end_ms - wall_before_ms + kept_ms));

  history.own.TakeJump({history.lead_us, was_undated, returns}, now);
  history.own.spared_until_us = GraceEndUs(now, (policy.keep.value_or(0) + 2) * LongestPeriodMs(policy));

  const bool stays = may_reopen ? span.Holds(now.wall_ms()) : span.Covers(now.wall_ms());
  // What is charged while the clock is doubted gets a number of its own, so that it can follow the corrected time.
  if (!stays || returns || (history.undated && !was_undated)) {
    const Span next = stays ? span : PeriodHolding(policy, now.wall_ms(), span);
    if (was_undated && !history.undated) current_.span = next;
    MoveTo(next, now);
    history.movable_until_us = GraceEndUs(now, kept_ms + (2 * span.length_ms()));
    history.final_at_us = returns ? 0 : now.steady_us + kGraceUs;
    Redate(now);
  }
  if (std::abs(now.jumps.lead_us - history.lead_us) >= kClockLeewayUs) history.left_lead_us = history.lead_us;
  history.lead_us = now.jumps.lead_us;
  history.skew_us = now.steady_us - now.wall_us;
}

void Periods::Spare(const Policy& policy, int64_t until_us) {
  const int64_t first_kept_ms = SpanOf(policy, policy.keep.value_or(0)).start_ms;
  for (PastPeriod& past : history_->past) {
    if (past.span.middle_ms() >= first_kept_ms) past.spared_until_us = std::max(past.spared_until_us, until_us);
    if (past.span == current_.span) past.movable_until_us = std::max(past.movable_until_us, until_us);
  }
  history_->movable_until_us = std::max(history_->movable_until_us, until_us);
}

void Periods::MoveTo(Span span, Now now) {
  const int64_t movable_until_us = std::exchange(history_->movable_until_us, 0);
  // No usage is noted under 0.
  if (current_.number == 0) {
    current_ = {1, span};
    return;
  }
  history_->past.push_back(
      {.first = current_.number,
       .last = current_.number,
       .span = current_.span,
       .shown = current_.span,
       .ended_us = std::clamp<int64_t>((current_.span.end_ms * 1000) + history_->skew_us, 0, now.steady_us + 1),
       .movable_until_us = movable_until_us,
       .spared_until_us = movable_until_us});
  current_ = {current_.number + 1, span};
}

// Time does not go back. So a number was charged under a wrong clock if its dates lie after the current ones, or
// before those of an earlier number that is right. It then counts in the next period that is right.
void Periods::Redate(Now now) {
  const auto is_movable = [&now](const PastPeriod& past) { return past.movable_until_us > now.running_us(); };
  const std::span movable(std::ranges::find_if(history_->past, is_movable), history_->past.end());
  int64_t reached_ms = std::numeric_limits<int64_t>::min();
  auto first_wrong = movable.begin();
  for (auto past = movable.begin(); past != movable.end(); ++past) {
    past->span = current_.span;
    if (past->shown.start_ms < reached_ms || past->shown.start_ms > current_.span.start_ms) continue;
    reached_ms = past->shown.start_ms;
    for (; first_wrong <= past; ++first_wrong) first_wrong->span = past->shown;
  }
}

void Periods::JoinNumbers() {
  std::vector<PastPeriod>& all = history_->past;
  size_t count = 0;
  for (PastPeriod past : all) {
    past.shown = past.span;
    if (count > 0 && all[count - 1].span == past.span && all[count - 1].last + 1 == past.first) {
      const PastPeriod& earlier = all[--count];
      past.first = earlier.first;
      past.movable_until_us = std::max(past.movable_until_us, earlier.movable_until_us);
      past.spared_until_us = std::max(past.spared_until_us, earlier.spared_until_us);
    }
    all[count++] = past;
  }
  all.resize(count);
}

void Periods::Define(const Policy& old, const Policy& policy, Now now) {
  PeriodHistory& history = *history_;
  if (policy.window_ms != old.window_ms || policy.calendar != old.calendar || policy.time_zone != old.time_zone) {
    current_.span = PeriodHolding(policy, now.wall_ms());
  }
  if (!policy.HasSamePeriods(old)) {
    std::erase_if(history.past, [this](const PastPeriod& past) { return past.first < first_current_; });
    for (PastPeriod& past : history.past) past.span = past.shown = current_.span;
    history.former_keep_until_us = 0;
    history.own.TakeCalendar(now);
  } else if (policy.keep.value_or(0) < old.keep.value_or(0)) {
    history.former_keep = std::max(history.former_keep, old.keep.value_or(0));
    history.former_keep_until_us = now.running_us() + kGraceUs;
  }
  const bool is_noted = !history.former_limits.empty() && history.former_limits.back().before == current_.number;
  if (!is_noted && (policy.limit != old.limit || policy.plans != old.plans)) {
    history.former_limits.push_back({current_.number, old.limit, old.plans});
  }
  Tidy(policy, now);
}

void Periods::NoteOwnLimits(const Policy& old, const Policy& policy, const Now& now) {
  if (policy.limit != old.limit || policy.plans != old.plans) history_->own.NoteLimits(old, now);
}

void Periods::Tidy(const Policy& policy, Now now) {
  PeriodHistory& history = *history_;
  int64_t next_deadline_us = kMaxInteger;
  const auto watch = [&](int64_t& deadline_us) {
    if (deadline_us <= now.running_us()) deadline_us = 0;
    if (deadline_us != 0) next_deadline_us = std::min(next_deadline_us, deadline_us);
  };
  watch(history.movable_until_us);
  watch(history.former_keep_until_us);
  if (history.former_keep_until_us == 0) history.former_keep = 0;
  watch(history.own.spared_until_us);

  first_current_ = current_.number;
  for (auto past = history.past.rbegin(); past != history.past.rend() && past->span == current_.span; ++past) {
    first_current_ = past->first;
  }
  for (PastPeriod& past : history.past) {
    watch(past.movable_until_us);
    watch(past.spared_until_us);
  }
  // The latest first, starting with the current one.
  std::vector<Span> spans;
  const int64_t keep = policy.keep.value_or(0);
  while (!history.past.empty() && std::ssize(spans) <= MostKept(policy)) {
    spans.push_back(spans.empty() ? current_.span : PeriodBefore(policy, spans.back(), 1));
  }
  std::erase_if(history.past, [&](const PastPeriod& past) {
    const bool is_kept = spans.size() > 1 && past.span.middle_ms() >= spans.back().start_ms;
    return past.first < first_current_ && !is_kept && past.spared_until_us == 0 && past.movable_until_us == 0;
  });
  std::erase_if(history.former_limits, [&](const FormerLimits& former) {
    return history.past.empty() || former.before <= history.past.front().first;
  });

  ages_.clear();
  for (const PastPeriod& past : history.past) {
    // By its middle, since a change of tzdata may have shifted its ends.
    const int64_t age =
        std::ranges::find_if(spans, [&](Span span) { return span.Holds(past.span.middle_ms()); }) - spans.begin();
    ages_.push_back(age <= keep ? age : 0);
  }
  review_at_us_ = current_.span.end_ms * 1000;
  if (next_deadline_us != kMaxInteger) review_at_us_ = std::min(review_at_us_, next_deadline_us + now.jumps.lead_us);
  lead_us_ = now.jumps.lead_us;
  doubted_us_ = now.jumps.doubted_us;
  TidyOwn(policy, now);
}

void Periods::TidyOwn(const Policy& policy, Now now) {
  OwnHistory& own = history_->own;
  const int64_t window_ms = LongestPeriodMs(policy);
  std::erase_if(own.limits, [&](const DatedLimits& former) {
    const int64_t until_ms = own.Corrected(former.clock, former.until_ms);
    return own.spared_until_us == 0 && now.wall_ms() > until_ms + ((MostKept(policy) + 2) * window_ms);
  });
  own_floor_ms_ = std::max(own.floor_ms, current_.span.start_ms);
  calm_from_ms_ = own.clock > 0 ? own.clock_since_ms + (3 * window_ms) : std::numeric_limits<int64_t>::min();
  if (has_earlier_numbers()) calm_from_ms_ = kMaxInteger;
}

const PastPeriod* Periods::Find(uint64_t number) const {
  const auto found = std::ranges::lower_bound(history_->past, number, {}, &PastPeriod::last);
  return found != history_->past.end() && found->first <= number ? &*found : nullptr;
}

bool Periods::Retains(const Policy& policy, uint64_t number) const {
  const auto unlisted = static_cast<uint64_t>(history_->listed ? 0 : policy.keep.value_or(0));
  return number + unlisted >= current_.number || Find(number) != nullptr;
}

int64_t Periods::AgeOf(uint64_t number) const {
  const PastPeriod* past = Find(number);
  return past != nullptr ? ages_.at(static_cast<size_t>(past - history_->past.data())) : 0;
}

const PastPeriod* Periods::LastOfAge(int64_t ago) const {
  const auto found = std::find(ages_.rbegin(), ages_.rend(), ago);
  return found != ages_.rend() ? &history_->past.at(static_cast<size_t>(ages_.rend() - found - 1)) : nullptr;
}

const FormerLimits* Periods::LimitsOf(uint64_t number) const {
  const auto found = std::ranges::upper_bound(history_->former_limits, number, {}, &FormerLimits::before);
  return found != history_->former_limits.end() ? &*found : nullptr;
}

}  // namespace hotkv
