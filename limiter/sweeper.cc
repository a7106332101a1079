#include "limiter/sweeper.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "limiter/limits/limit_editor.h"
#include "limiter/partition.h"
#include "limiter/periods/key_periods.h"
#include "limiter/subscriptions/quota.h"

namespace hotkv {
namespace {

// Tells the dead keys from the live, and learns when the first of the live ones will run out.
template <Gauge G, typename OwnWait, typename OnDeath>
class Reaper {
 public:
  // `own_wait` is as Sweeper::OwnWaitMs, and `on_death` sees an entry before it goes.
  Reaper(const G& gauge, OwnWait own_wait, OnDeath on_death, Now now)
      : gauge_(gauge), own_wait_(own_wait), on_death_(on_death), now_(now) {}

  bool IsDead(const Entry& entry) {
    if (const std::optional<int64_t> wait_ms = own_wait_(entry)) {
      if (*wait_ms > 0) wait_ms_ = std::min(wait_ms_, *wait_ms);
      if (*wait_ms == 0) on_death_(entry);
      return *wait_ms == 0;
    }
    const Mark mark = G::MarkOf(entry.value);
    if (gauge_.HasPassed(mark)) {
      on_death_(entry);
      return true;
    }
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
  OnDeath on_death_;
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
    limiter.swept_us_ = operation.now.steady_us;
    if (LimitEditor(limiter, operation).NeedsTidying() || limiter.IdlenessAt(limiter.swept_us_) != limiter.idleness_)
      untidy_.insert(place);
    constexpr size_t kMostAbandoned = 256;
    // One of several partitions may be idle while the others are not, and only a daemon in front sees them all.
    if (abandoned_.size() < kMostAbandoned && limiter.IsAbandoned() && PartitionMark::Of(limiter.name()).count == 1)
      abandoned_.insert(place);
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
  if (operation.now.steady_us < next_round_us_ && untidy_.empty()) return false;
  registry.DropStaleDrafts(operation);
  const auto limiters = [&](uint64_t first_id, const Visitor& visit) {
    return std::all_of(registry.limiters().lower_bound(first_id), registry.limiters().end(),
                       [&](const auto& entry) { return visit(entry.first, *entry.second, operation); });
  };
  Tidy(limiters, operation.now.steady_us);
  return Step(limiters, operation.now.steady_us);
}

void Sweeper::Tidy(const Limiters& limiters, int64_t now_us) {
  if (now_us < next_tidy_us_) return;
  // Each override is a row to write, and more of them would slow the batches that charges are saved in.
  constexpr int64_t kRestUs = 10'000;
  next_tidy_us_ = now_us + kRestUs;
  for (size_t work = 0; work < LimitEditor::kTidySlice && !untidy_.empty(); ++work) {
    const uint64_t wanted = untidy_.extract(untidy_.begin()).value();
    limiters(wanted, [&](uint64_t place, Limiter& limiter, const Operation& operation) {
      LimitEditor editor(limiter, operation);
      work += editor.Tidy(LimitEditor::kTidySlice - work);
      if (editor.NeedsTidying()) untidy_.insert(place);
      const Idleness idleness = limiter.IdlenessAt(operation.now.steady_us);
      if (std::exchange(limiter.idleness_, idleness) != idleness) limiter.LogDefinition(operation);
      return false;
    });
  }
}

void Sweeper::SweepAll(Limiter& limiter, const Operation& operation) {
  uint64_t hash = 0;
  while (MoveOn(hash, SweepShard(limiter, hash, operation, Haste::kNone))) {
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
      const Swept swept = dropped.sides_->Sweep(hash, SideHorizon(), kSliceWork);
      work += swept.looked_at;
      MoveOn(hash, swept);
    }
    if (!dropped.sides_->empty()) return true;
    dropped.sides_.reset();
  }
  if (dropped.keys_.size() > 0) {
    dropped.keys_.FreeOneShard();
  } else if (dropped.limits_.plans().assignments().size() > 0) {
    dropped.limits_.plans().FreeSome();
  } else {
    dropped.limits_.overrides().FreeSome();
  }
  return dropped.keys_.size() > 0 || !dropped.limits_.empty() || !dropped.overrides().empty();
}

Swept Sweeper::SweepShard(Limiter& limiter, uint64_t hash, const Operation& operation, Haste haste) {
  limiter.counters_.Age(operation.now);
  Swept swept = limiter.sides_ ? SweepSideRecords(limiter, hash, operation) : Swept();

  const bool has_pins = limiter.hold_count() > 0 || !limiter.policy().ban_ms.empty();
  const bool has_own_odometers = limiter.meter_.drain() != nullptr && !limiter.limits_.empty();
  // Following a shard's overrides through many former policies would hold everyone up, so that waits for the tidying.
  constexpr size_t kMostFormerPolicies = 8;
  constexpr int64_t kLookAgainMs = 1000;
  const bool puts_off = haste == Haste::kOthersWait && limiter.limits_.former_policies().size() > kMostFormerPolicies;
  const Periods* periods = limiter.meter_.periods();
  const auto own_wait = [&](const Entry& entry) -> std::optional<int64_t> {
    if (puts_off && limiter.limits_.overrides().Find(limiter.Hash(entry.key.view())) != nullptr) return kLookAgainMs;
    const auto wait_ms = has_pins || has_own_odometers ? OwnWaitMs(limiter, entry, operation) : std::nullopt;
    if (wait_ms || periods == nullptr || !IsOwnMark(entry.value.high())) return wait_ms;
    return OwnPeriodWaitMs(limiter, entry, operation);
  };
  const auto on_death = [&](const Entry& entry) {
    if (periods != nullptr && (periods->may_retain_past() || IsOwnMark(entry.value.high())))
      limiter.KeepIfClosed(limiter.Hash(entry.key.view()), entry.value);
  };
  swept.last_hash = std::min(swept.last_hash, limiter.keys_.ShardEnd(hash));
  swept.looked_at += limiter.WithGauge(nullptr, operation, [&](const auto& gauge) {
    return limiter.keys_.Sweep(hash, operation.now.steady_us, Reaper(gauge, own_wait, on_death, operation.now));
  });
  if (Plans& plans = limiter.limits_.plans(); plans.requested_count() > 0) {
    swept.last_hash = std::min(swept.last_hash, plans.assignments().ShardEnd(hash));
    swept.looked_at += plans.NoteIdleKeys(hash, operation.now.steady_us, limiter.keys_);
  }
  return swept;
}

Swept Sweeper::SweepSideRecords(Limiter& limiter, uint64_t hash, const Operation& operation) {
  const Periods* periods = limiter.PeriodsAt(operation);
  const auto retains = [&](std::string_view bytes, const ClosedPeriods::Usage& usage) {
    if (periods == nullptr) return false;
    if (IsOwnMark(usage.period)) return limiter.Retains(limiter.Hash(bytes), usage.period, operation.now);
    // A key whose period has come back with the clock is tracked again. Its record stays, and says the same.
    if (usage.units > 0 && periods->IsEarlierNumber(usage.period)) {
      const Key key = limiter.Hash(bytes);
      const Entry* entry = limiter.keys_.Find(key);
      if (entry == nullptr || !periods->IsCurrent(entry->value.high())) {
        limiter.keys_.Put(key, KeyState(usage.period, static_cast<uint64_t>(usage.units)));
      }
    }
    return periods->Retains(limiter.policy(), usage.period);
  };
  const auto retains_schedule = [&](std::string_view bytes) {
    const KeyPeriods of_key(limiter, limiter.Hash(bytes), operation);
    const auto is_own = [](const KeyPeriods::Marked& marked) { return IsOwnMark(marked.mark) && marked.units > 0; };
    return periods->history().own.spared_until_us != 0 || IsOwnMark(of_key.current().number) ||
           std::ranges::any_of(of_key.marks(), is_own);
  };
  const auto retains_books = [&](std::string_view bytes) {
    const Key key = limiter.Hash(bytes);
    return !Quota::HasLapsed(limiter, key, operation);
  };
  const Swept swept = limiter.sides_->Sweep(hash,
                                            {operation.now.steady_us, limiter.ban_epoch_, std::cref(retains),
                                             std::cref(retains_schedule), std::cref(retains_books)},
                                            kSliceWork);
  if (limiter.sides_->empty()) limiter.sides_.reset();
  return swept;
}

int64_t Sweeper::OwnPeriodWaitMs(Limiter& limiter, const Entry& entry, const Operation& operation) {
  const Periods& periods = *limiter.meter_.periods();
  const uint64_t mark = entry.value.high();
  int64_t end_ms = EndOfMark(mark);
  if (ClockOfMark(mark) != periods.history().own.clock) {
    const KeyPeriods of_key(limiter, limiter.Hash(entry.key.view()), operation);
    end_ms = of_key.IsCurrent(mark) ? of_key.current().span.end_ms : 0;
  }
  return std::max<int64_t>(0, end_ms - periods.OwnNowMs(operation.now));
}

std::optional<int64_t> Sweeper::OwnWaitMs(Limiter& limiter, const Entry& entry, const Operation& operation) {
  const Key key = limiter.Hash(entry.key.view());
  const int64_t now_us = operation.now.steady_us;
  const auto wait_until = [now_us](int64_t time_us) { return std::max<int64_t>(1, (time_us - now_us) / 1000); };
  if (const std::optional<int64_t> lapse_us = limiter.sides_ ? limiter.sides_->NextLapseUs(key) : std::nullopt) {
    return wait_until(*lapse_us);
  }
  if (const Bans::Ban* ban = limiter.FindBan(key); ban != nullptr && now_us < ban->free_us)
    return wait_until(ban->free_us);
  const KeyLimit own = limiter.limits_.Of(key, now_us);
  if (!own.drain) return std::nullopt;
  const int64_t wait_ms = limiter.WithGauge(own.own_drain(), operation,
                                            [&](const auto& gauge) { return WaitUntilIdle(gauge, entry.value); });
  // It may drain faster once its override has ended.
  const OverrideRecord* record = limiter.OverrideOf(key, now_us);
  return record != nullptr && record->until_us != 0 ? std::min(wait_ms, wait_until(record->until_us)) : wait_ms;
}

}  // namespace hotkv
