#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "limiter/limiter.h"
#include "limiter/subscriptions/own_periods.h"

namespace hotkv {

// What one key has in one period.
struct PeriodUsage {
  // Empty for a period without usage from before the key's latest ANCHOR.
  std::optional<Span> span{};
  int64_t used = 0;
  // As they were just before the end. Without usage they are today's. A block is no limit, so this is the one beneath.
  int64_t limit = 0;
  // Empty for none. It lasts until the limiter next changes.
  std::string_view plan{};
  // Parts of `used`.
  int64_t paid = 0;
  int64_t unpaid = 0;
};

// One key of a fixed window under all its marks, during one operation. It must not be used after the key has changed.
//
// The end of a period writes nothing. Its usage stays in the key's entry until that is charged or swept, and its limit
// is worked out from the limiter's former ones for as long as the key keeps its plan and override.
class KeyPeriods {
 public:
  struct Marked {
    uint64_t mark = 0;
    int64_t units = 0;
    Placement place{};
  };

  KeyPeriods(Limiter& limiter, const Key& key, const Operation& operation);
  KeyPeriods(const KeyPeriods&) = delete;
  KeyPeriods& operator=(const KeyPeriods&) = delete;

  // The mark under which the key is charged now, and the dates of its period.
  const Period& current() const { return current_; }
  const std::optional<Schedule>& schedule() const { return schedule_; }
  // Those that have units or a note, the latest first.
  std::span<const Marked> marks() const { return marks_; }
  bool IsCurrent(uint64_t mark) const;

  // The period that lies `ago` periods before the current one, which is 0.
  PeriodUsage At(int64_t ago);
  // The same without the dates, which take a look at the calendar, unless the key has usage.
  PeriodUsage UsageAt(int64_t ago);
  // The values of `ago` from 1 to `most` for which the key has usage, rising.
  std::vector<int64_t> AgesWithUsage(int64_t most) const;
  // Comes before the key's plan or override changes, and notes the ones with which its periods have ended.
  void PinLimits();
  // The key's limit beneath any block, and its plan.
  PeriodUsage TodaysLimit() { return LimitAt(operation_.now.steady_us + 1, policy()); }

  // The units of the current period under other marks than the current one.
  int64_t EarlierUnits() const;
  // Gives back units that are in use, the latest first, and returns how many. It is logged.
  int64_t Refund(int64_t units);

 private:
  const Policy& policy() const { return limiter_.policy(); }
  Placement PlaceOfNumber(uint64_t number) const;
  // `ended_us` is in steady time, and `limits` are the policy or former ones.
  PeriodUsage LimitAt(int64_t ended_us, const auto& limits) { return LimitAt(ended_us, limits.limit, limits.plans); }
  PeriodUsage LimitAt(int64_t ended_us, int64_t limit, std::span<const Plan> plans);
  PeriodUsage LimitAtEndOf(const PastPeriod& past);
  PeriodUsage LimitAtEndOf(const Marked& marked);
  const ClosedPeriods::Terms* PinnedAt(uint64_t mark);
  // Null also if the period has opened again since.
  const ClosedPeriods::Terms* PinnedAtEndOf(const Marked& own);
  void Pin(uint64_t mark, const PeriodUsage& terms);

  Limiter& limiter_;
  Key key_;
  const Operation& operation_;
  const Periods& periods_;
  Books books_;
  std::optional<Schedule> schedule_;
  std::optional<OwnPeriods> own_;
  Period current_;
  absl::InlinedVector<Marked, 4> marks_;
};

}  // namespace hotkv
