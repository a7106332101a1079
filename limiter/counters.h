#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "limiter/base/invariant.h"
#include "limiter/reports/top_denied.h"
#include "limiter/saving/change.h"

namespace hotkv {

// In units.
struct Activity {
  int64_t allowed = 0;
  int64_t denied = 0;
};

// What a limiter has counted: its totals, their recent part, and the keys that it denies most.
class Counters {
 public:
  Counters(LimiterId id, MemoryMeter& memory) : id_(id), memory_(memory) {}

  void Add(int64_t Totals::* total, int64_t units, const Operation& operation) {
    HOTKV_ASSERT(units >= 0);
    totals_.*total = SaturatingAdd(totals_.*total, units);
    MarkUnsaved(operation);
  }
  void AddDenial(const Key& key, int64_t cost, const Operation& operation) {
    if (cost == 0) return;
    Add(&Totals::denied, cost, operation);
    const int64_t now_ms = operation.now.steady_ms();
    if (!top_ && memory_.HasRoomForRanking(sizeof(TopDenied))) top_ = std::make_unique<TopDenied>(now_ms, memory_);
    if (top_) top_->Record(key, cost, now_ms);
  }
  // Has the limiter's tally saved with the next batch.
  void MarkUnsaved(const Operation& operation) { operation.changes.TouchTally(id_, marked_in_round_); }
  void Load(const Totals& totals) {
    totals_ = totals;
    marked_in_round_ = 0;
    before_last_minute_ = before_this_minute_ = {totals.allowed, totals.denied};
  }

  const Totals& totals() const { return totals_; }
  std::vector<DeniedKey> Top(size_t count, Now now) {
    return top_ ? top_->Top(count, now.steady_ms()) : std::vector<DeniedKey>();
  }
  int64_t DeniedLately(const Key& key, Now now) { return top_ ? top_->Of(key, now.steady_ms()) : 0; }
  bool has_denied_keys() const { return top_ != nullptr; }
  // In this minute and the one before it.
  Activity recent() const {
    return {totals_.allowed - before_last_minute_.allowed, totals_.denied - before_last_minute_.denied};
  }
  // Forgets what is no longer recent. The sweeper calls it, so that a check does not have to.
  void Age(Now now) {
    if (top_ && top_->IsStale(now.steady_ms())) top_.reset();
    const int64_t minute = now.steady_ms() / 60'000;
    if (std::exchange(minute_, minute) == minute) return;
    before_last_minute_ = std::exchange(before_this_minute_, {totals_.allowed, totals_.denied});
  }

 private:
  Totals totals_;
  uint64_t marked_in_round_ = 0;
  LimiterId id_;
  MemoryMeter& memory_;
  // Null while no recent denial is known.
  std::unique_ptr<TopDenied> top_;
  int64_t minute_ = 0;
  Activity before_this_minute_;
  Activity before_last_minute_;
};

}  // namespace hotkv
