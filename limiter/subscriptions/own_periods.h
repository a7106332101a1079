#pragma once

#include <cstdint>
#include <span>

#include "limiter/periods/periods.h"
#include "limiter/subscriptions/anchors.h"
#include "limiter/subscriptions/books.h"
#include "limiter/subscriptions/turns.h"

namespace hotkv {

// Where the usage under a mark counts.
struct Placement {
  // How many periods before the current one. It is negative if the usage is gone.
  int64_t age = -1;
  Span span{};
};

// The periods of a key with a schedule, at one moment. It is all worked out from dates, so neither a turn nor a
// correction of the clock rewrites the key.
class OwnPeriods {
 public:
  // The periods have been advanced to this moment. They and the notes outlive this.
  OwnPeriods(const Policy& policy, const Periods& periods, const Schedule& schedule, std::span<const PeriodNote> notes,
             const Now& now);

  // For each own mark of the key, before the calls below. A step back of the clock may lie behind the latest.
  void Reach(uint64_t mark);

  // After DEFAULT, once the first period is over.
  bool follows_limiter() const { return !schedule_.anchor_ms && current_ > first_; }
  Period current() const;
  int64_t first_age() const { return current_ - first_; }
  // Empty before the first period.
  std::optional<Span> SpanOf(int64_t ago) const;
  Placement Place(uint64_t mark) const;

  // Whether usage under this own mark may still be asked for. It errs toward yes, and looks at no calendar.
  static bool Retains(const Policy& policy, const Periods& periods, const Schedule& schedule, uint64_t mark,
                      const Now& now);

 private:
  Placement PlaceFormer(uint64_t mark) const;
  Placement PlaceOfTurn(int64_t number) const;
  // The key was back on the limiter's calendar, and that has changed since.
  bool is_outdated() const { return !schedule_.anchor_ms && schedule_.clock < history_.calendar_clock; }
  // It had not begun at the moment to which a correction has moved the ANCHOR, or was carried on there.
  bool IsTakenBack(const PeriodNote& former) const;

  const OwnHistory& history_;
  Schedule schedule_;
  std::span<const PeriodNote> notes_;
  Turns turns_;
  // The first period, after corrections.
  Span first_span_;
  // Where a correction has moved the ANCHOR back to.
  std::optional<int64_t> moved_to_ms_;
  // Periods go by the number of the turn at their regular start.
  int64_t first_ = 0;
  int64_t current_ = 0;
};

}  // namespace hotkv
