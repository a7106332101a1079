#include "limiter/limiter.h"

#include <algorithm>
#include <type_traits>
#include <utility>

namespace hotkv {

Limiter::Limiter(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget)
    : memory_(budget), id_(id), definition_(std::move(definition)), keys_(seed, memory_), overrides_(seed, memory_) {
  memory_.Replace(0, sizeof(Limiter) + name().size());
  if (policy().is_bucket()) drain_ = Drain(policy(), policy().limit, definition_.anchor);
  reading_ = drain_.At(0);
}

// Before its callers: Clang 19 does not instantiate it for a generic lambda that stands above it.
template <Gauge G>
Shortage Limiter::AddUnits(const G& gauge, const Key& key, Entry* entry, int64_t units, Room room,
                           const Operation& operation) {
  if (entry == nullptr) {
    const Shortage shortage = room == Room::kPromised ? Shortage::kNone : MakeRoom(key, 0, operation);
    if (shortage != Shortage::kNone) return shortage;
    entry = &keys_.Insert(key);
  }
  keys_.Modify(*entry, [&](KeyState& state) {
    if constexpr (std::is_same_v<G, WindowGauge>) {
      const size_t room_bytes = state.heap_bytes();
      const bool may_grow = memory_.HasRoomForCharges();
      const WindowStep step = gauge.Add(state, units, /*must_merge=*/!may_grow && room_bytes == 0);
      if (may_grow || state.heap_bytes() <= room_bytes) return operation.changes.AddCharge(id_, key.bytes, step);
      Coarsen(state, room_bytes);
      operation.changes.SetState(id_, key.bytes, state);
    } else {
      const bool raises_mark = std::is_same_v<G, BucketGauge> && !gauge.HasPassed(G::MarkOf(state));
      gauge.Add(state, units);
      if (raises_mark) return operation.changes.RaiseMark(id_, key.bytes, units, state);
      operation.changes.SetState(id_, key.bytes, state);
    }
  });
  return Shortage::kNone;
}

// A check is a dozen small steps, and the calls between them would be a third of its work. Its rare steps are noinline.
[[gnu::flatten]] OrShortage<Decision> Limiter::Check(const Key& key, int64_t cost, Room room,
                                                     const Operation& operation) {
  const Override* own = overrides_.Find(key);
  return WithGauge(own, operation, [&](const auto& gauge) {
    Entry* entry = keys_.Find(key);
    // Built where it is returned: copying a struct whose fields were just written stalls the processor.
    OrShortage<Decision> result = {Decide(gauge, StateOf(entry), LimitOf(own), cost)};
    if (!result.value.allowed) {
      CountDenial(key, cost, operation);
      ToShortDecision(result.value, operation);
    } else if (cost > 0) {
      if (const Shortage shortage = AddUnits(gauge, key, entry, cost, room, operation); shortage == Shortage::kNone) {
        Count(&Totals::allowed, cost, operation);
        result.value.remaining -= cost;
      } else if (!policy().shadow) {
        // A shadow must never turn a request away, so it lets this one through uncounted.
        result.shortage = shortage;
      }
    }
    return result;
  });
}

Decision Limiter::Peek(const Key& key, const Operation& operation) {
  const Override* own = overrides_.Find(key);
  Decision decision = WithGauge(
      own, operation, [&](const auto& gauge) { return Decide(gauge, StateOf(keys_.Find(key)), LimitOf(own), 1); });
  ToShortDecision(decision, operation);
  return decision;
}

LongDecision Limiter::LongPeek(const Key& key, const Operation& operation) {
  LongDecision decision = Weigh(key, 1, operation);
  if (policy().shadow) decision.Allow();
  return decision;
}

LongDecision Limiter::Weigh(const Key& key, int64_t cost, const Operation& operation) {
  const Override* own = overrides_.Find(key);
  return WithGauge(own, operation, [&](const auto& gauge) {
    const KeyState& state = StateOf(keys_.Find(key));
    return WithWaits(Decide(gauge, state, LimitOf(own), cost), gauge, state);
  });
}

void Limiter::Reset(const Key& key, const Operation& operation) {
  // A key with no entry may still be stored, but only with usage that has run out.
  if (Entry* entry = keys_.Find(key)) {
    keys_.Erase(key, *entry);
    operation.changes.SetState(id_, key.bytes, KeyState());
  }
}

OrShortage<LongDecision> Limiter::Adjust(const Key& key, int64_t delta, int64_t age_ms, const Operation& operation) {
  const Shortage shortage = WithGauge(overrides_.Find(key), operation, [&](const auto& gauge) {
    Entry* entry = keys_.Find(key);
    const int64_t used = gauge.Used(StateOf(entry));
    if (const int64_t units = std::min(delta, kMaxInteger - used); units > 0) {
      const Shortage found = AddUnits(gauge, key, entry, units, Room::kUnknown, operation);
      if (found == Shortage::kNone) Count(&Totals::charged, units, operation);
      return found;
    }
    if (delta >= 0 || used == 0) return Shortage::kNone;
    keys_.Modify(*entry, [&](KeyState& state) { gauge.Refund(state, -std::max(delta, -kMaxInteger), age_ms); });
    Count(&Totals::refunded, used - gauge.Used(entry->state), operation);
    operation.changes.SetState(id_, key.bytes, entry->state);
    keys_.ExpectEarlierDeath(key.hash);
    if (entry->state.empty()) keys_.Erase(key, *entry);
    return Shortage::kNone;
  });
  return {LongPeek(key, operation), policy().shadow ? Shortage::kNone : shortage};
}

std::vector<DeniedKey> Limiter::Top(size_t count, Now now) {
  return top_ ? top_->Top(count, now.steady_ms()) : std::vector<DeniedKey>();
}

int64_t Limiter::WindowMs(const Operation& operation) {
  if (policy().algorithm != Algorithm::kFixedWindow) return policy().window_ms;
  PeriodAt(operation);
  return tally_.period.span.end_ms - tally_.period.span.start_ms;
}

Shortage Limiter::MakeRoom(const Key& key, size_t pending, const Operation& operation) {
  // Keys that have run out should not hold a place until the next sweep.
  if (FindShortage(pending) != Shortage::kNone && operation.now.steady_us >= next_search_us_) {
    const size_t before = keys_.size();
    const size_t looked_at = SweepShard(key.hash, operation).looked_at;
    // A search that frees little earns a rest, or a flood of new keys would pay for a whole shard with each one.
    constexpr size_t kEntriesPerRestUs = 16;
    if (before - keys_.size() < looked_at / 8) {
      next_search_us_ = operation.now.steady_us + static_cast<int64_t>(looked_at / kEntriesPerRestUs);
    }
  }
  return FindShortage(pending);
}

void Limiter::CountDenial(const Key& key, int64_t cost, const Operation& operation) {
  if (cost == 0) return;
  Count(&Totals::denied, cost, operation);
  if (!top_ && memory_.HasRoomForRanking(sizeof(TopDenied))) {
    top_ = std::make_unique<TopDenied>(operation.now.steady_ms(), memory_);
  }
  if (top_) top_->Record(key, cost, operation.now.steady_ms());
}

Shortage Limiter::FindShortage(size_t pending) const {
  if (policy().max_keys > 0 && keys_.size() + pending >= static_cast<size_t>(policy().max_keys)) {
    return Shortage::kMaxKeys;
  }
  return memory_.HasRoomForKey() ? Shortage::kNone : Shortage::kMemory;
}

// Turns what Decide found into HotKV's short decision, whose clients expect a denial to have a positive wait.
void Limiter::ToShortDecision(Decision& decision, const Operation& operation) {
  if (policy().shadow) decision.Allow();
  if (decision.retry_after_ms == kNeverFits) decision.retry_after_ms = WindowMs(operation);
}

void Limiter::Count(int64_t Totals::* total, int64_t units, const Operation& operation) {
  tally_.totals.*total = SaturatingAdd(tally_.totals.*total, units);
  operation.changes.TouchTally(id_, tally_round_);
}

}  // namespace hotkv
