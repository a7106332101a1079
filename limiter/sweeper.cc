#include "limiter/sweeper.h"

namespace hotkv {
namespace {

// Work is counted, not timed, in entries looked at.
constexpr size_t kSliceWork = 8000;
constexpr size_t kWorkPerShard = 8;

constexpr int64_t kShortestRestUs = 1'000'000;
constexpr int64_t kRestNsPerKey = 400;

}  // namespace

bool Sweeper::Step(Registry& registry, const Turn& turn) {
  size_t work = 0;
  while (work < kSliceWork && registry.FreeDropped()) work += Shard::kMaxEntries;

  if (!walk_ && turn.now.steady_us >= next_round_us_) walk_.emplace();
  while (walk_ && work < kSliceWork) {
    if (Limiter* limiter = walk_->Current(registry)) {
      const Limiter::Swept swept = limiter->SweepShard(walk_->hash(), turn);
      walk_->MovePast(swept.last_hash);
      work += kWorkPerShard + swept.looked_at;
    } else {
      walk_.reset();
      const auto keys = static_cast<int64_t>(registry.CountKeys());
      next_round_us_ = turn.now.steady_us + kShortestRestUs + (keys * kRestNsPerKey / 1000);
    }
  }
  return work >= kSliceWork;
}

}  // namespace hotkv
