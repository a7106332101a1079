#include "limiter/periods/key_periods.h"

#include <algorithm>
#include <functional>

namespace hotkv {

KeyPeriods::KeyPeriods(Limiter& limiter, const Key& key, const Operation& operation)
    : limiter_(limiter),
      key_(key),
      operation_(operation),
      periods_(*limiter.PeriodsAt(operation)),
      current_(periods_.current()) {
  const auto add = [this](uint64_t mark, int64_t units) {
    if (std::ranges::count(marks_, mark, &Marked::mark) == 0) marks_.push_back({mark, units});
  };
  const Entry* entry = limiter_.keys_.Find(key_);
  if (entry != nullptr && !entry->value.empty()) add(entry->value.high(), Saturate(entry->value.low()));
  if (SideTable* sides = limiter_.sides_.get()) {
    for (const ClosedPeriods::Usage& usage : sides->closed_periods().Of(key_)) {
      if (usage.units > 0) add(usage.period, usage.units);
    }
    books_.Read(sides->BooksOf(key_));
    for (const PeriodNote& note : books_.notes) add(note.mark, 0);
    schedule_ = sides->anchors().Find(key_);
  }
  std::ranges::sort(marks_, std::greater(), &Marked::mark);
  if (schedule_) {
    own_.emplace(policy(), periods_, *schedule_, books_.notes, operation.now);
    for (const Marked& marked : marks_) {
      if (IsOwnMark(marked.mark)) own_->Reach(marked.mark);
    }
    if (!own_->follows_limiter()) current_ = own_->current();
  }
  for (Marked& marked : marks_) {
    marked.place = own_ && IsOwnMark(marked.mark) ? own_->Place(marked.mark) : PlaceOfNumber(marked.mark);
  }
}

Placement KeyPeriods::PlaceOfNumber(uint64_t number) const {
  if (IsOwnMark(number)) return {};
  if (periods_.IsCurrent(number)) return {0, current_.span};
  const PastPeriod* past = periods_.Find(number);
  if (past == nullptr) return {};
  if (const int64_t age = periods_.AgeOf(number); age > 0) return {age, past->span};
  // It lies beyond KEEP, and may yet come back.
  const Turns turns(policy(), std::nullopt, past->span);
  const int64_t age = turns.Before(periods_.current().span.middle_ms()) - turns.Before(past->span.middle_ms());
  return age > policy().keep.value_or(0) ? Placement{age, past->span} : Placement();
}

bool KeyPeriods::IsCurrent(uint64_t mark) const {
  const auto* found = std::ranges::find(marks_, mark, &Marked::mark);
  return mark == current_.number || (found != marks_.end() && found->place.age == 0);
}

PeriodUsage KeyPeriods::At(int64_t ago) {
  PeriodUsage usage = UsageAt(ago);
  if (!usage.span) usage.span = own_ ? own_->SpanOf(ago) : periods_.SpanOf(policy(), ago);
  return usage;
}

PeriodUsage KeyPeriods::UsageAt(int64_t ago) {
  const auto has_usage = [ago](const Marked& marked) { return marked.place.age == ago && marked.units > 0; };
  const auto* latest = std::ranges::find_if(marks_, has_usage);
  PeriodUsage usage = ago > 0 && latest != marks_.end() ? LimitAtEndOf(*latest) : TodaysLimit();
  if (ago == 0) usage.span = current_.span;
  for (const Marked& marked : marks_) {
    if (marked.place.age != ago) continue;
    usage.used = SaturatingAdd(usage.used, marked.units);
    const PeriodNote note = books_.NoteAt(marked.mark);
    usage.paid = SaturatingAdd(usage.paid, note.paid);
    usage.unpaid = SaturatingAdd(usage.unpaid, note.unpaid);
  }
  usage.paid = std::min(usage.paid, usage.used);
  usage.unpaid = std::min(usage.unpaid, usage.used - usage.paid);
  return usage;
}

std::vector<int64_t> KeyPeriods::AgesWithUsage(int64_t most) const {
  std::vector<int64_t> ages;
  for (const auto& [mark, units, place] : marks_) {
    if (units > 0 && place.age > 0 && place.age <= most) ages.push_back(place.age);
  }
  std::ranges::sort(ages);
  ages.erase(std::ranges::unique(ages).begin(), ages.end());
  return ages;
}

void KeyPeriods::PinLimits() {
  std::optional<uint64_t> first_movable;
  for (const PastPeriod& past : periods_.history().past) {
    if (!first_movable && past.movable_until_us != 0) first_movable = past.first;
    // A jump may yet make these numbers the last of the period in which that usage counts.
    const auto may_count_here = [&](const Marked& usage) {
      const PastPeriod* of_usage = usage.units > 0 && usage.mark <= past.last ? periods_.Find(usage.mark) : nullptr;
      return of_usage != nullptr && (of_usage->span == past.span || usage.mark >= first_movable.value_or(UINT64_MAX));
    };
    if (PinnedAt(past.last) == nullptr && std::ranges::any_of(marks_, may_count_here))
      Pin(past.last, LimitAtEndOf(past));
  }
  for (const Marked& marked : marks_) {
    if (!IsOwnMark(marked.mark) || marked.units == 0 || marked.place.age <= 0) continue;
    if (PinnedAtEndOf(marked) != nullptr) continue;
    Pin(OwnMark(periods_.history().own.clock, marked.place.span.end_ms), LimitAtEndOf(marked));
  }
}

int64_t KeyPeriods::EarlierUnits() const {
  int64_t sum = 0;
  for (const auto& [mark, units, place] : marks_) {
    const bool is_earlier = own_ ? mark != current_.number : mark < current_.number;
    if (place.age == 0 && is_earlier) sum = SaturatingAdd(sum, units);
  }
  return sum;
}

int64_t KeyPeriods::Refund(int64_t units) {
  int64_t wanted = units;
  int64_t staying = std::max<int64_t>(0, UsageAt(0).used - units);
  KeyState latest;
  for (auto [mark, left, place] : marks_) {
    if (place.age != 0 || left == 0) continue;
    // What is still paid stays under its mark, which a correction of the clock may yet give to another period.
    const int64_t paid = std::min({books_.NoteAt(mark).paid, left, staying});
    staying -= paid;
    // The sum stops at 2^63-1, and all of that is everything.
    const int64_t taken = units == kMaxInteger ? left : std::min(wanted, left - paid);
    wanted -= std::min(wanted, taken);
    left -= taken;
    if (latest.empty() && left > 0 && !IsFormerMark(mark)) latest = KeyState(mark, static_cast<uint64_t>(left));
    // Also if nothing is taken, since a copy may have these units only in the state that is replaced below. One with a
    // clock of its own may have closed the current period, too.
    if (own_ || mark < current_.number) {
      limiter_.Record(key_,
                      {.kind = SideRecord::Kind::kClosedUsage,
                       .units = mark == current_.number && mark == latest.high() ? 0 : left,
                       .era = static_cast<int64_t>(mark)},
                      operation_);
    }
  }
  // The entry may hold a period that is closed, in a copy too, while a correction has made older marks current.
  for (const auto& [mark, kept, place] : marks_) {
    if (!own_ || place.age <= 0 || kept == 0 || IsFormerMark(mark)) continue;
    limiter_.Record(key_, {.kind = SideRecord::Kind::kClosedUsage, .units = kept, .era = static_cast<int64_t>(mark)},
                    operation_);
  }
  // Without this, a copy would keep its state as closed usage where the new one has another mark.
  if (own_) operation_.changes.SetState(limiter_.id_, key_.bytes, {});
  operation_.changes.SetState(limiter_.id_, key_.bytes, latest);
  limiter_.PutState(key_, std::move(latest));
  return units;
}

PeriodUsage KeyPeriods::LimitAt(int64_t ended_us, int64_t limit, std::span<const Plan> plans) {
  PeriodUsage terms = {.limit = limit};
  if (const auto plan = std::ranges::find(plans, limiter_.PlanOf(key_), &Plan::name); plan != plans.end()) {
    terms.plan = plan->name;
    if (plan->limit > 0) terms.limit = plan->limit;
  }
  const OverrideRecord* own = limiter_.OverrideOf(key_, ended_us - 1);
  if (own != nullptr && own->limit > 0) terms.limit = own->limit;
  return terms;
}

PeriodUsage KeyPeriods::LimitAtEndOf(const PastPeriod& past) {
  if (const ClosedPeriods::Terms* pinned = PinnedAt(past.last)) return {past.span, 0, pinned->limit, pinned->plan};
  const FormerLimits* former = periods_.LimitsOf(past.last);
  PeriodUsage terms = former != nullptr ? LimitAt(past.ended_us, *former) : LimitAt(past.ended_us, policy());
  terms.span = past.span;
  return terms;
}

PeriodUsage KeyPeriods::LimitAtEndOf(const Marked& marked) {
  const auto& [age, span] = marked.place;
  if (!IsOwnMark(marked.mark)) {
    const PastPeriod* last = periods_.LastOfAge(age);
    return LimitAtEndOf(last != nullptr ? *last : *periods_.Find(marked.mark));
  }
  if (const ClosedPeriods::Terms* pinned = PinnedAtEndOf(marked)) return {span, 0, pinned->limit, pinned->plan};
  const Now& now = operation_.now;
  const int64_t ended_us = std::min((span.end_ms * 1000) + now.steady_us - now.wall_us, now.steady_us + 1);
  const DatedLimits* former = periods_.history().own.LimitsAt(span.end_ms);
  PeriodUsage terms = former != nullptr ? LimitAt(ended_us, *former) : LimitAt(ended_us, policy());
  terms.span = span;
  return terms;
}

const ClosedPeriods::Terms* KeyPeriods::PinnedAt(uint64_t mark) {
  if (!limiter_.sides_) return nullptr;
  const auto all = limiter_.sides_->closed_periods().Of(key_);
  const auto found = std::ranges::find(all, mark, &ClosedPeriods::Usage::period);
  return found != all.end() ? found->terms() : nullptr;
}

const ClosedPeriods::Terms* KeyPeriods::PinnedAtEndOf(const Marked& own) {
  const int64_t end_ms = own.place.span.end_ms;
  if (IsFormerMark(own.mark) && own.place.age > own_.value().first_age()) {
    return PinnedAt(own.mark);
  }
  for (const ClosedPeriods::Usage& usage : limiter_.sides_->closed_periods().Of(key_)) {
    const uint64_t mark = usage.period;
    if (usage.terms() == nullptr || !IsOwnMark(mark) || IsFormerMark(mark) || EndOfMark(mark) != end_ms) continue;
    if (periods_.history().own.Corrected(ClockOfMark(mark), end_ms) >= end_ms) return usage.terms();
  }
  return nullptr;
}

void KeyPeriods::Pin(uint64_t mark, const PeriodUsage& terms) {
  limiter_.Record(key_,
                  {.kind = SideRecord::Kind::kClosedPeriod,
                   .era = static_cast<int64_t>(mark),
                   .plan = terms.plan,
                   .limit = terms.limit},
                  operation_);
}

}  // namespace hotkv
