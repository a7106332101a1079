#include "limiter/sweeper.h"

namespace hotkv {
namespace {

constexpr int64_t kShortestRestUs = 1'000'000;
constexpr int64_t kRestNsPerKey = 400;

}  // namespace

int64_t Sweeper::RestUs(size_t keys) { return kShortestRestUs + (static_cast<int64_t>(keys) * kRestNsPerKey / 1000); }

bool Sweeper::Step(Registry& registry, const Operation& operation) {
  size_t work = 0;
  while (work < kSliceWork && registry.FreeDropped()) work += Shard::kMaxEntries;

  if (!walk_ && operation.now.steady_us >= next_round_us_) walk_.emplace();
  while (walk_ && work < kSliceWork) {
    if (Limiter* limiter = walk_->Current(registry)) {
      const Limiter::Swept swept = limiter->SweepShard(walk_->hash(), operation);
      walk_->MovePast(swept.last_hash);
      work += kWorkPerShard + swept.looked_at;
    } else {
      walk_.reset();
      next_round_us_ = operation.now.steady_us + RestUs(registry.CountKeys());
    }
  }
  return work >= kSliceWork;
}

}  // namespace hotkv
