#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "limiter/algorithms/odometer.h"
#include "limiter/periods/period_history.h"
#include "limiter/time/now.h"

namespace hotkv {

// The periods of one fixed window. A key's usage is noted under a number, which only rises, and this gives each number
// its dates. So the end of a period, and a jump of the clock, rewrite no key.
//
// A period usually has one number. After a jump it may have several, and a key's usage in it is then their sum.
class Periods {
 public:
  // What has to be saved: the current period is in the limiter's tally, and the history in its definition.
  enum class Moved : uint8_t { kNothing, kTally, kDefinition };

  explicit Periods(const Period& current) : current_(current) {}

  // For a new limiter, which has only its first period.
  void Start(Now now);
  void LoadHistory(PeriodHistory history);
  // A replica may have gone further by its own clock, and is taken back. False if nothing has changed.
  bool LoadCurrent(const Period& current);
  // The same from a writer of format 2, which lists no dates and gives each period the next number.
  bool LoadRegularCurrent(const Period& current);

  // Comes before any of the calls below.
  [[nodiscard]] Moved Advance(const Policy& policy, const Now& now) {
    const bool is_due =
        now.wall_us >= review_at_us_ || now.jumps.lead_us != lead_us_ || now.jumps.doubted_us != doubted_us_;
    return is_due ? Review(policy, now) : Moved::kNothing;
  }
  void Define(const Policy& old, const Policy& policy, Now now);
  // Comes before that, if any key has periods of its own.
  void NoteOwnLimits(const Policy& old, const Policy& policy, const Now& now);

  const Period& current() const { return current_; }
  // Whether the current period has numbers below its own, and whether this is one of them.
  bool has_earlier_numbers() const { return first_current_ != current_.number; }
  bool IsEarlierNumber(uint64_t number) const {
    return number >= first_current_ && number < current_.number && Find(number) != nullptr;
  }
  bool IsCurrent(uint64_t number) const { return number >= current_.number || IsEarlierNumber(number); }
  const PeriodHistory& history() const { return *history_; }
  // KEEP, or what it was before it was lowered.
  int64_t MostKept(const Policy& policy) const { return std::max(policy.keep.value_or(0), history_->former_keep); }
  // The time by which keys' own periods turn and grants end. A small step back does not take it back over a turn.
  int64_t OwnNowMs(const Now& now) const { return std::max(now.wall_ms(), own_floor_ms_); }
  // No key can have usage of its current period under more than one mark.
  bool IsCalmAt(int64_t own_now_ms) const { return own_now_ms >= calm_from_ms_; }

  // Whether usage under this number may still be asked for. It needs no Advance.
  bool Retains(const Policy& policy, uint64_t number) const;
  bool may_retain_past() const { return !history_->listed || !history_->past.empty(); }
  // Null unless the number is listed.
  [[gnu::noinline]] const PastPeriod* Find(uint64_t number) const;
  // The period that lies `ago` periods before the current one.
  Span SpanOf(const Policy& policy, int64_t ago) const { return PeriodBefore(policy, current_.span, ago); }
  // How many periods before the current one the number lies; 0 unless that is a closed period within KEEP.
  int64_t AgeOf(uint64_t number) const;
  // The last numbers of that closed period; null if it has none.
  const PastPeriod* LastOfAge(int64_t ago) const;
  // Null if the limiter still has the limits with which this number ended.
  const FormerLimits* LimitsOf(uint64_t number) const;

 private:
  [[gnu::noinline]] Moved Review(const Policy& policy, const Now& now);
  void ListRegularPast(const Policy& policy, Now now);
  void TakeJump(const Policy& policy, Now now, int64_t wall_before_ms);
  // If a jump is wrong, what is current or kept before it has to be there when the clock comes back.
  void Spare(const Policy& policy, int64_t until_us);
  // Starts a new number.
  void MoveTo(Span span, Now now);
  void Redate(Now now);
  void JoinNumbers();
  // Drops what has run out, and works out the members that follow from the rest.
  void Tidy(const Policy& policy, Now now);
  void TidyOwn(const Policy& policy, Now now);

  // First what a check reads.
  Period current_;
  uint64_t first_current_ = 0;
  int64_t review_at_us_ = 0;
  int64_t lead_us_ = 0;
  int64_t doubted_us_ = 0;
  std::unique_ptr<PeriodHistory> history_ = std::make_unique<PeriodHistory>();
  int64_t own_floor_ms_ = 0;
  int64_t calm_from_ms_ = 0;
  // For each of history_->past, its AgeOf.
  std::vector<int64_t> ages_;
};

}  // namespace hotkv
