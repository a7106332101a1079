#include "limiter/sweeper.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace hotkv {
namespace {

// Tells the dead keys from the live, and learns when the first of the live ones will run out.
template <Gauge G, typename OwnWait>
class Reaper {
 public:
  // For a key that does not simply follow the limiter's odometer, `own_wait` gives the least time that it has left, in
  // ms.
  Reaper(const G& gauge, OwnWait own_wait, Now now) : gauge_(gauge), own_wait_(own_wait), now_(now) {}

  bool IsDead(const Entry& entry) {
    if (const std::optional<int64_t> wait_ms = own_wait_(entry)) {
      if (*wait_ms > 0) wait_ms_ = std::min(wait_ms_, *wait_ms);
      return *wait_ms == 0;
    }
    const Mark mark = G::MarkOf(entry.value);
    if (gauge_.HasPassed(mark)) return true;
    lowest_ = any_live_ ? std::min(lowest_, mark) : mark;
    any_live_ = true;
    return false;
  }

  int64_t FirstDeathUs() const {
    const int64_t wait_ms = any_live_ ? std::min(wait_ms_, gauge_.WaitUntilPassed(lowest_)) : wait_ms_;
    // The wait was rounded up, and this time must not lie after the death.
    return (now_.steady_ms() + std::min(wait_ms, kMaxWindowMs) - 1) * 1000;
  }

 private:
  using Mark = decltype(G::MarkOf(KeyState()));

  const G& gauge_;
  OwnWait own_wait_;
  Now now_;
  Mark lowest_ = 0;
  bool any_live_ = false;
  int64_t wait_ms_ = kMaxInteger;
};

template <Gauge G>
int64_t WaitUntilIdle(const G& gauge, const KeyState& state) {
  return gauge.HasPassed(G::MarkOf(state)) ? 0 : gauge.WaitUntilPassed(G::MarkOf(state));
}

// False, with the cursor at 0 again, after the last shard.
bool MoveOn(uint64_t& hash, const Swept& swept) {
  if (!swept.finished) return true;
  hash = swept.last_hash + 1;
  return hash != 0;
}

}  // namespace

bool Sweeper::Step(const Limiters& limiters, int64_t now_us) {
  if (now_us < next_round_us_) return false;
  size_t work = 0;
  const bool finished = limiters(place_, [&](uint64_t place, Limiter& limiter, const Operation& operation) {
    if (std::exchange(place_, place) != place) hash_ = 0;
    for (bool more = true; more;) {
      if (work >= kSliceWork) return false;
      constexpr size_t kWorkPerShard = 8;
      const Swept swept = SweepShard(limiter, hash_, operation);
      work += kWorkPerShard + swept.looked_at;
      more = MoveOn(hash_, swept);
    }
    entries_ += limiter.entry_count();
    return true;
  });
  if (!finished) return true;
  constexpr int64_t kShortestRestUs = 1'000'000;
  constexpr int64_t kRestNsPerKey = 400;
  next_round_us_ = now_us + kShortestRestUs + (static_cast<int64_t>(entries_) * kRestNsPerKey / 1000);
  place_ = hash_ = entries_ = 0;
  return false;
}

bool Sweeper::Step(Registry& registry, const Operation& operation) {
  for (size_t work = 0; registry.FreeDropped();) {
    work += kMaxShardEntries;
    if (work >= kSliceWork) return true;
  }
  if (operation.now.steady_us < next_round_us_) return false;
  const auto limiters = [&](uint64_t first_id, const Visitor& visit) {
    return std::all_of(registry.limiters().lower_bound(first_id), registry.limiters().end(),
                       [&](const auto& entry) { return visit(entry.first, *entry.second, operation); });
  };
  return Step(limiters, operation.now.steady_us);
}

void Sweeper::SweepAll(Limiter& limiter, const Operation& operation) {
  uint64_t hash = 0;
  while (MoveOn(hash, SweepShard(limiter, hash, operation))) {
  }
}

bool Sweeper::SearchForRoom(Limiter& limiter, uint64_t hash, const Operation& operation) {
  if (operation.now.steady_us < limiter.next_search_us_) return false;
  const size_t before = limiter.entry_count();
  const size_t looked_at = SweepShard(limiter, hash, operation).looked_at;
  // A search that frees little earns a rest, or a flood of new keys would pay for a whole shard with each one.
  constexpr size_t kEntriesPerRestUs = 16;
  if (before - limiter.entry_count() < looked_at / 8) {
    limiter.next_search_us_ = operation.now.steady_us + static_cast<int64_t>(looked_at / kEntriesPerRestUs);
  }
  return true;
}

bool Sweeper::FreeSome(Limiter& dropped) {
  if (dropped.sides_) {
    // At the end of time everything has lapsed. The shards that are empty by now take no work.
    uint64_t hash = 0;
    for (size_t work = 0; work < kMaxShardEntries && !dropped.sides_->empty();) {
      const Swept swept = dropped.sides_->Sweep(hash, kMaxInteger, kSliceWork);
      work += swept.looked_at;
      MoveOn(hash, swept);
    }
    if (!dropped.sides_->empty()) return true;
    dropped.sides_.reset();
  }
  if (dropped.keys_.size() > 0) {
    dropped.keys_.FreeOneShard();
  } else {
    dropped.overrides_.FreeSome();
  }
  return dropped.keys_.size() > 0 || !dropped.overrides_.empty();
}

Swept Sweeper::SweepShard(Limiter& limiter, uint64_t hash, const Operation& operation) {
  limiter.counters_.ForgetOldDenials(operation.now);
  const int64_t now_us = operation.now.steady_us;
  Swept swept = limiter.sides_ ? limiter.sides_->Sweep(hash, now_us, kSliceWork) : Swept();
  if (limiter.sides_ && limiter.sides_->empty()) limiter.sides_.reset();

  const bool has_holds = limiter.hold_count() > 0;
  const bool has_own_odometers = limiter.meter_.drain() != nullptr && !limiter.overrides_.empty();
  const auto own_wait = [&](const Entry& entry) -> std::optional<int64_t> {
    if (!has_holds && !has_own_odometers) return std::nullopt;
    const Key key = limiter.Hash(entry.key.view());
    if (const std::optional<int64_t> lapse_us = has_holds ? limiter.sides_->NextLapseUs(key) : std::nullopt) {
      return std::max<int64_t>(1, (*lapse_us - now_us) / 1000);
    }
    const Override* own = has_own_odometers ? limiter.overrides_.Find(key) : nullptr;
    if (own == nullptr) return std::nullopt;
    return limiter.WithGauge(own, operation, [&](const auto& gauge) { return WaitUntilIdle(gauge, entry.value); });
  };
  swept.last_hash = std::min(swept.last_hash, limiter.keys_.ShardEnd(hash));
  swept.looked_at += limiter.WithGauge(nullptr, operation, [&](const auto& gauge) {
    return limiter.keys_.Sweep(hash, now_us, Reaper(gauge, own_wait, operation.now));
  });
  return swept;
}

}  // namespace hotkv
