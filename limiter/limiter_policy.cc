// Changes of a limiter's policy. Each moves an odometer to a new anchor, so that marks on it keep their meaning.
#include <algorithm>
#include <utility>

#include "limiter/codec.h"
#include "limiter/limiter.h"

namespace hotkv {

std::unique_ptr<Limiter> Limiter::Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Operation& operation) {
  if (definition.policy.is_bucket()) definition.anchor = {.time_us = operation.now.steady_us};
  auto limiter = std::make_unique<Limiter>(id, std::move(definition), seed, budget);
  if (limiter->policy().algorithm == Algorithm::kFixedWindow) limiter->PeriodAt(operation);
  limiter->LogDefinition(operation);
  return limiter;
}

void Limiter::Define(Policy policy, bool declared, const Operation& operation) {
  const Policy& old = definition_.policy;
  if (policy.algorithm == Algorithm::kSlidingWindow) {
    definition_.floor_ms = WindowAt(operation.now).horizon_ms();
  } else if (policy.algorithm == Algorithm::kFixedWindow) {
    PeriodAt(operation);
    if (policy.window_ms != old.window_ms || policy.calendar != old.calendar || policy.time_zone != old.time_zone) {
      MovePeriod({.number = tally_.period.number, .span = PeriodHolding(policy, operation.now.wall_ms())}, operation);
    }
  } else if (policy.limit != old.limit || policy.window_ms != old.window_ms || policy.rate != old.rate) {
    drain_ = drain_.Changed(policy, policy.limit, operation.now.steady_us);
    reading_ = drain_.At(operation.now.steady_us);
    definition_.anchor = drain_.anchor();
    for (const auto& [key, own] : overrides()) {
      StoreOverride(Hash(key), {own.limit, own.drain.Changed(policy, own.limit, operation.now.steady_us)}, operation);
    }
  }
  if (policy != old) keys_.ExpectEarlierDeaths();
  definition_.policy = std::move(policy);
  definition_.declared = declared;
  LogDefinition(operation);
}

Shortage Limiter::SetOverride(const Key& key, std::optional<int64_t> limit, const Operation& operation) {
  const Override* old = overrides_.Find(key);
  if (old == nullptr && !limit) return Shortage::kNone;
  if (old == nullptr && !memory_.HasRoomForKey()) return Shortage::kMemory;

  const bool bucket = policy().is_bucket();
  // Only a damaged mark passes kMaxFemtos, and on another odometer it could overflow.
  const Uint128 used =
      bucket ? std::min(BucketAt(old, operation.now).UsedFemtos(StateOf(keys_.Find(key))), kMaxFemtos) : 0;
  if (!limit) {
    overrides_.Remove(key);
    operation.changes.Add({.kind = DefinitionChange::Kind::kRemoveOverride, .id = id_, .key = std::string(key.bytes)});
  } else if (bucket) {
    const Drain& drain = old != nullptr ? old->drain : drain_;
    StoreOverride(key, {*limit, drain.Changed(policy(), *limit, operation.now.steady_us)}, operation);
  } else {
    StoreOverride(key, {*limit}, operation);
  }
  if (bucket) {
    // Logged even for an idle key: a stored mark that the old odometer had passed may lie ahead of the new one.
    KeyState state = BucketAt(overrides_.Find(key), operation.now).StateUsing(used);
    operation.changes.SetState(id_, key.bytes, state);
    keys_.Put(key, std::move(state));
  }
  return Shortage::kNone;
}

std::optional<int64_t> Limiter::OverrideOf(const Key& key) {
  const Override* own = overrides_.Find(key);
  return own != nullptr ? std::optional(own->limit) : std::nullopt;
}

void Limiter::LogAllButKeys(const Operation& operation) {
  LogDefinition(operation);
  for (const auto& [key, own] : overrides()) StoreOverride(Hash(key), own, operation);
}

void Limiter::MovePeriod(const Period& period, const Operation& operation) {
  tally_.period = period;
  keys_.ExpectEarlierDeaths();
  operation.changes.TouchTally(id_, tally_round_);
}

void Limiter::LogDefinition(const Operation& operation) {
  operation.changes.Add({.kind = DefinitionChange::Kind::kDefine, .id = id_, .value = Encode(definition_)});
  operation.changes.TouchTally(id_, tally_round_);
}

void Limiter::StoreOverride(const Key& key, const Override& own, const Operation& operation) {
  overrides_.Set(key, own);
  const OverrideRecord record = {.limit = own.limit, .anchor = own.drain.anchor()};
  operation.changes.Add({.kind = DefinitionChange::Kind::kSetOverride,
                         .id = id_,
                         .key = std::string(key.bytes),
                         .value = Encode(record)});
}

}  // namespace hotkv
