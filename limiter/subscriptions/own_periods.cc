#include "limiter/subscriptions/own_periods.h"

#include <algorithm>

#include "limiter/time/wall_clock.h"

namespace hotkv {

OwnPeriods::OwnPeriods(const Policy& policy, const Periods& periods, const Schedule& schedule,
                       std::span<const PeriodNote> notes, const Now& now)
    : history_(periods.history().own),
      schedule_(schedule),
      notes_(notes),
      turns_(policy, schedule.anchor_ms, periods.current().span),
      first_span_(schedule.first) {
  const int64_t start_ms = history_.Corrected(schedule.clock, schedule.first.start_ms);
  if (is_outdated()) {
    first_ = turns_.Before(history_.Corrected(history_.calendar_clock, history_.calendar_since_ms));
    first_span_.start_ms = turns_.At(first_);
  } else if (start_ms == schedule.first.start_ms) {
    first_ = turns_.Nearest(schedule.first.end_ms) - 1;
  } else {
    // The ANCHOR came under a wrong clock, and counts as if it had come with the correction.
    first_ = turns_.Before(first_span_.start_ms = start_ms);
    if (start_ms < schedule.first.start_ms) moved_to_ms_ = start_ms;
    for (const PeriodNote& note : notes) {
      if (IsTakenBack(note)) first_span_.start_ms = std::min(first_span_.start_ms, note.span.start_ms);
    }
  }
  first_span_.end_ms = turns_.At(first_ + 1);
  first_span_.start_ms = std::min(first_span_.start_ms, first_span_.end_ms);
  current_ = std::max(first_, turns_.Before(periods.OwnNowMs(now)));
}

void OwnPeriods::Reach(uint64_t mark) {
  if (IsFormerMark(mark) || ClockOfMark(mark) != history_.clock || EndOfMark(mark) <= first_span_.end_ms) return;
  current_ = std::max(current_, turns_.Nearest(EndOfMark(mark)) - 1);
}

Period OwnPeriods::current() const {
  const Span span = PlaceOfTurn(current_).span;
  return {OwnMark(history_.clock, span.end_ms), span};
}

std::optional<Span> OwnPeriods::SpanOf(int64_t ago) const {
  return current_ - ago >= first_ ? std::optional(PlaceOfTurn(current_ - ago).span) : std::nullopt;
}

Placement OwnPeriods::Place(uint64_t mark) const {
  if (IsFormerMark(mark)) return is_outdated() ? Placement() : PlaceFormer(mark);
  const int64_t end_ms = EndOfMark(mark);
  if (is_outdated() && ClockOfMark(mark) < history_.calendar_clock) {
    return end_ms > history_.calendar_since_ms ? PlaceOfTurn(first_) : Placement();
  }
  const int64_t number = turns_.Nearest(end_ms) - 1;
  if (ClockOfMark(mark) == history_.clock) return PlaceOfTurn(number);
  const int64_t start_ms = end_ms == schedule_.first.end_ms ? schedule_.first.start_ms : turns_.At(number);
  return PlaceOfTurn(turns_.Before(history_.Corrected(ClockOfMark(mark), start_ms)));
}

Placement OwnPeriods::PlaceFormer(uint64_t mark) const {
  const auto note = std::ranges::find(notes_, mark, &PeriodNote::mark);
  if (note == notes_.end()) return {};
  if (IsTakenBack(*note)) return PlaceOfTurn(first_);
  if (!moved_to_ms_) return {current_ - first_ + PlaceOfFormerMark(mark), note->span};

  // The periods that the wrong clock passed through never were. The latest that did start tells how many those are.
  const PeriodNote* latest = &*note;
  for (const PeriodNote& other : notes_) {
    if (IsFormerMark(other.mark) && other.mark < latest->mark && !IsTakenBack(other)) latest = &other;
  }
  const int64_t gap_ms = std::max<int64_t>(0, first_span_.start_ms - latest->span.end_ms);
  const int64_t empty_periods =
      DivideRoundingUp(gap_ms, std::max<int64_t>(1, turns_.At(first_ + 1) - turns_.At(first_)));
  return {current_ - first_ + 1 + empty_periods + PlaceOfFormerMark(mark) - PlaceOfFormerMark(latest->mark),
          {note->span.start_ms, std::min(note->span.end_ms, *moved_to_ms_)}};
}

Placement OwnPeriods::PlaceOfTurn(int64_t number) const {
  number = std::clamp(number, first_, current_);
  return {current_ - number, number == first_ ? first_span_ : Span{turns_.At(number), turns_.At(number + 1)}};
}

bool OwnPeriods::IsTakenBack(const PeriodNote& former) const {
  if (!moved_to_ms_ || !IsFormerMark(former.mark)) return false;
  return (schedule_.changeover == Changeover::kFresh ? former.span.start_ms : former.span.end_ms) > *moved_to_ms_;
}

bool OwnPeriods::Retains(const Policy& policy, const Periods& periods, const Schedule& schedule, uint64_t mark,
                         const Now& now) {
  const OwnHistory& history = periods.history().own;
  if (history.spared_until_us != 0) return true;
  const int64_t window_ms = LongestPeriodMs(policy);
  const int64_t clock = IsFormerMark(mark) ? schedule.clock : ClockOfMark(mark);
  int64_t end_ms = IsFormerMark(mark) ? schedule.first.end_ms : EndOfMark(mark);
  // Whatever has moved it, that was no later than the last change of the clock or the calendar.
  if (clock != history.clock) end_ms = std::max(end_ms, history.clock_since_ms + window_ms);
  return now.wall_ms() < end_ms + (periods.MostKept(policy) * window_ms) + (kLeastJumpUs / 1000);
}

}  // namespace hotkv
