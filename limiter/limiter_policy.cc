// Changes of a limiter's policy. Each moves an odometer to a new anchor, so that marks on it keep their meaning.
#include <algorithm>
#include <utility>

#include "limiter/codec.h"
#include "limiter/limiter.h"

namespace hotkv {

std::unique_ptr<Limiter> Limiter::Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Turn& turn) {
  if (definition.policy.is_bucket()) definition.anchor = {.time_us = turn.now.steady_us};
  auto limiter = std::make_unique<Limiter>(id, std::move(definition), seed, budget);
  if (limiter->policy().algorithm == Algorithm::kFixedWindow) limiter->PeriodAt(turn);
  limiter->LogDefinition(turn);
  return limiter;
}

void Limiter::Define(Policy policy, bool declared, const Turn& turn) {
  const Policy& old = definition_.policy;
  if (policy.algorithm == Algorithm::kSlidingWindow) {
    definition_.floor_ms = WindowAt(turn.now).horizon_ms();
  } else if (policy.algorithm == Algorithm::kFixedWindow) {
    PeriodAt(turn);
    if (policy.window_ms != old.window_ms || policy.calendar != old.calendar || policy.time_zone != old.time_zone) {
      MovePeriod({.number = tally_.period.number, .span = PeriodHolding(policy, turn.now.wall_ms())}, turn);
    }
  } else if (policy.limit != old.limit || policy.window_ms != old.window_ms || policy.rate != old.rate) {
    drain_ = drain_.Changed(policy, policy.limit, turn.now.steady_us);
    reading_ = drain_.At(turn.now.steady_us);
    definition_.anchor = drain_.anchor();
    for (const auto& [key, own] : overrides()) {
      StoreOverride(Hash(key), {own.limit, own.drain.Changed(policy, own.limit, turn.now.steady_us)}, turn);
    }
  }
  if (policy != old) keys_.ExpectEarlierDeaths();
  definition_.policy = std::move(policy);
  definition_.declared = declared;
  LogDefinition(turn);
}

Shortage Limiter::SetOverride(const Key& key, std::optional<int64_t> limit, const Turn& turn) {
  const Override* old = overrides_.Find(key);
  if (old == nullptr && !limit) return Shortage::kNone;
  if (old == nullptr && !memory_.HasRoomForKey()) return Shortage::kMemory;

  const bool bucket = policy().is_bucket();
  // Only a damaged mark passes kMaxFemtos, and on another odometer it could overflow.
  const Uint128 used = bucket ? std::min(BucketAt(old, turn.now).UsedFemtos(StateOf(keys_.Find(key))), kMaxFemtos) : 0;
  if (!limit) {
    overrides_.Remove(key);
    turn.changes.Add({.kind = DefinitionChange::Kind::kRemoveOverride, .id = id_, .key = std::string(key.bytes)});
  } else if (bucket) {
    const Drain& drain = old != nullptr ? old->drain : drain_;
    StoreOverride(key, {*limit, drain.Changed(policy(), *limit, turn.now.steady_us)}, turn);
  } else {
    StoreOverride(key, {*limit}, turn);
  }
  if (bucket) {
    // Logged even for an idle key: a stored mark that the old odometer had passed may lie ahead of the new one.
    KeyState state = BucketAt(overrides_.Find(key), turn.now).StateUsing(used);
    turn.changes.SetState(id_, key.bytes, state);
    keys_.Put(key, std::move(state));
  }
  return Shortage::kNone;
}

std::optional<int64_t> Limiter::OverrideOf(const Key& key) {
  const Override* own = overrides_.Find(key);
  return own != nullptr ? std::optional(own->limit) : std::nullopt;
}

void Limiter::LogAllButKeys(const Turn& turn) {
  LogDefinition(turn);
  for (const auto& [key, own] : overrides()) StoreOverride(Hash(key), own, turn);
}

void Limiter::MovePeriod(const Period& period, const Turn& turn) {
  tally_.period = period;
  keys_.ExpectEarlierDeaths();
  turn.changes.TouchTally(id_, tally_round_);
}

void Limiter::LogDefinition(const Turn& turn) {
  turn.changes.Add({.kind = DefinitionChange::Kind::kDefine, .id = id_, .value = Encode(definition_)});
  turn.changes.TouchTally(id_, tally_round_);
}

void Limiter::StoreOverride(const Key& key, const Override& own, const Turn& turn) {
  overrides_.Set(key, own);
  const OverrideRecord record = {.limit = own.limit, .anchor = own.drain.anchor()};
  turn.changes.Add({.kind = DefinitionChange::Kind::kSetOverride,
                    .id = id_,
                    .key = std::string(key.bytes),
                    .value = Encode(record)});
}

}  // namespace hotkv
