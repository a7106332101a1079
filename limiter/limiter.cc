#include "limiter/limiter.h"

#include <algorithm>
#include <utility>

#include "limiter/account.h"
#include "limiter/codec.h"

namespace hotkv {

Limiter::Limiter(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget)
    : memory_(budget),
      id_(id),
      meter_(std::move(definition.policy), {.anchor = definition.anchor, .floor_ms = definition.floor_ms}),
      keys_(seed, memory_),
      overrides_(seed, memory_),
      counters_(id, memory_),
      name_(std::move(definition.name)),
      declared_(definition.declared),
      id_seed_(definition.id_seed) {
  memory_.Replace(0, sizeof(Limiter) + name_.size());
}

std::unique_ptr<Limiter> Limiter::Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Operation& operation) {
  auto limiter = std::make_unique<Limiter>(id, std::move(definition), seed, budget);
  limiter->meter_ = Meter(limiter->policy(), Meter::Start(limiter->policy(), operation.now));
  limiter->LogDefinition(operation);
  return limiter;
}

Definition Limiter::definition() const {
  const Odometer odometer = meter_.odometer();
  return {.name = name_,
          .policy = policy(),
          .anchor = odometer.anchor,
          .floor_ms = odometer.floor_ms,
          .declared = declared_,
          .id_seed = id_seed_};
}

void Limiter::Define(Policy policy, bool declared, const Operation& operation) {
  WindowMs(operation);  // A period that has ended does so under the old policy.
  const Policy& old = meter_.policy();
  const bool new_rate = policy.limit != old.limit || policy.window_ms != old.window_ms || policy.rate != old.rate;
  if (new_rate && meter_.drain() != nullptr) {
    for (const auto& [key, own] : overrides()) {
      StoreOverride(Hash(key), {own.limit, own.drain.Changed(policy, own.limit, operation.now.steady_us)}, operation);
    }
  }
  if (policy != old) keys_.ExpectEarlierDeaths();
  meter_.Define(std::move(policy), operation.now);
  declared_ = declared;
  LogDefinition(operation);
}

Failure Limiter::SetOverride(const Key& key, std::optional<int64_t> limit, const Operation& operation) {
  const Override* old = overrides_.Find(key);
  if (old == nullptr && !limit) return Failure::kNone;
  if (old == nullptr && !memory_.HasRoomForKey()) return Failure::kMemory;

  // Where there is a drain, the key moves to another odometer, and takes its usage along.
  const Drain* drain = meter_.drain();
  const Usage usage = drain != nullptr ? Account(*this, key, operation).Export() : Usage();
  if (!limit) {
    overrides_.Remove(key);
    operation.changes.Add({.kind = DefinitionChange::Kind::kRemoveOverride, .id = id_, .key = std::string(key.bytes)});
  } else if (drain != nullptr) {
    const Drain& until_now = old != nullptr ? old->drain : *drain;
    StoreOverride(key, {*limit, until_now.Changed(policy(), *limit, operation.now.steady_us)}, operation);
  } else {
    StoreOverride(key, {*limit}, operation);
  }
  // Even for an idle key: a stored mark that the old odometer had passed may lie ahead of the new one.
  if (drain != nullptr) Account(*this, key, operation).Import(usage);
  return Failure::kNone;
}

void Limiter::LogAllButKeys(const Operation& operation) {
  LogDefinition(operation);
  for (const auto& [key, own] : overrides()) StoreOverride(Hash(key), own, operation);
}

uint64_t Limiter::PageEnd(uint64_t first_hash) const {
  return std::min(keys_.ShardEnd(first_hash), sides_ ? sides_->RangeEnd(first_hash) : kLastHash);
}

size_t Limiter::EncodePage(uint64_t first_hash, ByteBuffer& page) const {
  const uint64_t last_hash = PageEnd(first_hash);
  size_t count = 0;
  const auto add_key = [&](const Entry& entry) {
    if (!entry.value.empty()) AppendPageEntry(page, entry.key.view(), entry.value);
    ++count;
  };
  keys_.VisitShard(first_hash, add_key, last_hash);
  if (!sides_) return count;
  sides_->Visit(first_hash, last_hash, [&](std::string_view key, const SideRecord& record) {
    page.AppendSized(key);
    AppendSideRecord(page, record);
    ++count;
  });
  return count;
}

int64_t Limiter::WindowMs(const Operation& operation) {
  return WithGauge(nullptr, operation, [](const auto& gauge) { return gauge.window_ms(); });
}

std::optional<int64_t> Limiter::OverrideOf(const Key& key) {
  const Override* own = overrides_.Find(key);
  return own != nullptr ? std::optional(own->limit) : std::nullopt;
}

void Limiter::OnOdometerMoved(const Operation& operation) {
  keys_.ExpectEarlierDeaths();
  counters_.MarkUnsaved(operation);
}

void Limiter::EraseIfEmpty(const Key& key) {
  Entry* entry = keys_.Find(key);
  if (entry != nullptr && entry->value.empty() && !HasHolds(key)) keys_.Erase(key, *entry);
}

void Limiter::ApplySideRecord(const Key& key, const SideRecord& record) {
  if (!sides_) sides_ = std::make_unique<SideTable>(keys_.seed(), memory_);
  sides_->Apply(key, record);
  if (record.kind == SideRecord::Kind::kReceipt) return;
  if (record.kind != SideRecord::Kind::kHold) {
    EraseIfEmpty(key);
  } else if (keys_.Find(key) == nullptr) {
    keys_.Insert(key);
  }
  keys_.ExpectEarlierDeath(key.hash);
}

void Limiter::LogDefinition(const Operation& operation) {
  operation.changes.Add({.kind = DefinitionChange::Kind::kDefine, .id = id_, .value = Encode(definition())});
  counters_.MarkUnsaved(operation);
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
