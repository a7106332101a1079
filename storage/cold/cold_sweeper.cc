#include "storage/cold/cold_sweeper.h"

#include <algorithm>

#include "limiter/cold/key_mover.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/sweeper.h"

namespace hotkv {
namespace {

// For each row that was read in vain: after its range, and again after its round.
constexpr int64_t kPauseUsPerRow = 5;
constexpr int64_t kRestUsPerRow = 20;
constexpr int64_t kShortestRestUs = 1'000'000;
constexpr int64_t kLongestRestUs = 300'000'000;

}  // namespace

void ColdSweeper::Step(const Orders& orders, const Operation& operation) {
  const int64_t now_us = operation.now.steady_us;
  if (view_) {
    if (view_->outcome == Fetcher::Outcome::kPending) return;
    // A copy, since the sweep changes the view.
    const Fetcher::View view = *std::exchange(view_, nullptr);
    if (view.outcome != Fetcher::Outcome::kAtHand) {
      // The rows behind the damage are swept all the same, and the whole limiter again in the next round.
      constexpr uint64_t kSkippedHashes = kLastHash / 256;
      if (registry_.cold_counts().contains(id_)) registry_.ColdCountsOf(id_).ExpectDeathAt(0);
      hash_ = (hash_ | kSkippedHashes) + 1;
      due_at_us_ = now_us + kShortestRestUs;
    } else {
      const size_t kept = Sweep(view.range, orders, operation);
      kept_in_round_ += kept;
      hash_ = view.range.last_hash + 1;
      due_at_us_ = now_us + (orders.hurries ? 0 : static_cast<int64_t>(kept) * kPauseUsPerRow);
    }
    if (hash_ == 0) EndLimiter();
  }
  if (now_us < due_at_us_) return;
  if (hash_ != 0 || FindLimiter(orders, now_us)) {
    view_ = fetcher_.Look(id_, hash_);
    return;
  }
  const int64_t rest_us = orders.hurries ? 0 : static_cast<int64_t>(kept_in_round_) * kRestUsPerRow;
  due_at_us_ = now_us + kShortestRestUs + std::min(rest_us, kLongestRestUs);
  id_ = kept_in_round_ = 0;
}

bool ColdSweeper::FindLimiter(const Orders& orders, int64_t now_us) {
  const Registry::ColdCountsById& all = registry_.cold_counts();
  for (auto at = all.lower_bound(id_); at != all.end(); ++at) {
    const Limiter* limiter = registry_.FindById(at->first);
    if (limiter != nullptr && now_us < at->second.sweep_at_us && !BringsBack(*limiter, orders)) continue;
    id_ = at->first;
    registry_.ColdCountsOf(id_).next_sweep_at_us = kMaxInteger;
    return true;
  }
  return false;
}

bool ColdSweeper::BringsBack(const Limiter& limiter, const Orders& orders) const {
  const ColdCounts& counts = registry_.cold_counts().at(limiter.id());
  if (counts.keys == 0 && !counts.keys_by_period.empty()) return false;
  return (orders.brings_all_back || limiter.policy().max_keys > 0) && registry_.memory().bytes() < orders.room_bytes;
}

size_t ColdSweeper::Sweep(const ColdRange& range, const Orders& orders, const Operation& operation) {
  if (range.rows.empty()) return 0;
  Limiter* limiter = registry_.FindById(range.id);
  if (limiter == nullptr) {
    for (const auto& [place, bytes] : range.rows) rows_.Remove(range.id, {place.second, place.first}, bytes);
    return 0;
  }

  ColdCopy copy(*limiter, range, operation);
  Sweeper::SweepAll(copy.limiter(), copy.operation());
  LimitEditor(copy.limiter(), copy.operation()).EndIdlePlans();
  KeyMover swept(copy.limiter());
  ColdCounts& counts = registry_.ColdCountsOf(range.id);
  const bool brings_back = BringsBack(*limiter, orders);
  size_t kept = 0;
  for (const auto& [place, bytes] : range.rows) {
    const Key key = {place.second, place.first};
    ColdRow row = swept.RowOf(key);
    if (fetcher_.IsPinned(range.id, key)) {
      counts.ExpectDeathAt(0);
    } else if (brings_back && !row.has_only_closed_periods() && registry_.memory().bytes() < orders.room_bytes) {
      rows_.Remove(range.id, key, bytes);
      KeyMover(*limiter).MoveIn(key, std::move(row), operation.changes);
    } else if (row.Encode() != bytes) {
      rows_.Remove(range.id, key, bytes);
      rows_.Add(*limiter, key, row, swept.FirstDeathUs(key));
    } else {
      counts.ExpectDeathAt(swept.FirstDeathUs(key));
      ++kept;
    }
  }
  return kept;
}

void ColdSweeper::EndLimiter() {
  if (registry_.cold_counts().contains(id_)) {
    ColdCounts& counts = registry_.ColdCountsOf(id_);
    if (std::exchange(counts.sweep_at_us, counts.next_sweep_at_us) != counts.next_sweep_at_us) rows_.TouchCounts(id_);
  }
  ++id_;
}

}  // namespace hotkv
