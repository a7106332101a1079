#pragma once

#include <memory>
#include <vector>

#include "limiter/change.h"
#include "limiter/invariant.h"
#include "limiter/top_denied.h"

namespace hotkv {

// What a limiter has counted: its totals, and the keys that it denies most.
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
  }

  const Totals& totals() const { return totals_; }
  std::vector<DeniedKey> Top(size_t count, Now now) {
    return top_ ? top_->Top(count, now.steady_ms()) : std::vector<DeniedKey>();
  }
  void ForgetOldDenials(Now now) {
    if (top_ && top_->IsStale(now.steady_ms())) top_.reset();
  }

 private:
  Totals totals_;
  uint64_t marked_in_round_ = 0;
  LimiterId id_;
  MemoryMeter& memory_;
  // Null while no recent denial is known.
  std::unique_ptr<TopDenied> top_;
};

}  // namespace hotkv
