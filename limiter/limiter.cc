#include "limiter/limiter.h"

#include <algorithm>
#include <utility>

#include "limiter/base/text.h"
#include "limiter/cold/key_mover.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/partition.h"
#include "limiter/saving/codec.h"
#include "limiter/subscriptions/own_periods.h"

namespace hotkv {

Limiter::Limiter(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget)
    : memory_(budget),
      id_(id),
      keys_(seed, memory_),
      counters_(id, memory_),
      meter_(definition.policy, {.anchor = definition.anchor, .floor_ms = definition.floor_ms}),
      limits_(meter_, seed, memory_) {
  LoadRestOf(std::move(definition));
}

void Limiter::LoadRestOf(Definition definition) {
  limits_.Load(definition.plan_anchors, std::move(definition.former_policies));
  if (Periods* periods = meter_.periods()) periods->LoadHistory(std::move(definition.periods));
  name_ = std::move(definition.name);
  owner_ = definition.owner;
  idleness_ = definition.idleness;
  has_old_keys_ = definition.has_old_keys;
  id_seed_ = definition.id_seed;
  ban_epoch_ = definition.ban_epoch;
  revision_ = definition.revision;
  draft_ = definition.draft;
  CountDefinitionBytes();
}

std::unique_ptr<Limiter> Limiter::Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Operation& operation) {
  definition.plan_anchors.assign(definition.policy.plans.size(), {.time_us = operation.now.steady_us});
  auto limiter = std::make_unique<Limiter>(id, std::move(definition), seed, budget);
  limiter->meter_ = Meter(limiter->policy(), Meter::Start(limiter->policy(), operation.now));
  if (Periods* periods = limiter->meter_.periods()) periods->Start(operation.now);
  limiter->LogDefinition(operation);
  return limiter;
}

Definition Limiter::definition() const {
  const Odometer odometer = meter_.odometer();
  return {.name = name_,
          .policy = policy(),
          .anchor = odometer.anchor,
          .floor_ms = odometer.floor_ms,
          .owner = owner_,
          .has_old_keys = has_old_keys_,
          .id_seed = id_seed_,
          .periods = meter_.periods() != nullptr ? meter_.periods()->history() : PeriodHistory(),
          .ban_epoch = ban_epoch_,
          .revision = revision_,
          .plan_anchors = limits_.plans().AnchorsOf(policy()),
          .former_policies = limits_.former_policies(),
          .idleness = idleness_,
          .draft = draft_};
}

std::optional<std::string> Limiter::FindConflict(const Policy& policy, const Operation& operation) {
  const Policy& old = meter_.policy();
  if (policy.algorithm != old.algorithm) return "cannot change algo: drop the limiter first";
  for (const Plan& plan : old.plans) {
    if (policy.FindPlan(plan.name) == nullptr && CountKeysOn(plan.name) > 0) {
      return "plan is in use " + Quoted(plan.name);
    }
  }
  const bool has_anchors = (sides_ && sides_->anchors().count() > 0) || (cold_ != nullptr && cold_->anchors() > 0);
  if (has_anchors && !policy.HasSamePeriods(old)) {
    return "keys have anchors, so the window and zone cannot change: RATELIMIT.ANCHOR with DEFAULT takes one away";
  }
  if (policy.keep == 0 || (policy.keep && policy.HasSamePeriods(old)) || !HasClosedUsage(operation))
    return std::nullopt;
  if (policy.keep) return "closed periods have keys, so the window and zone cannot change: KEEP 0 throws them away";
  return "closed periods have keys: give KEEP " + std::to_string(old.keep.value_or(0)) +
         " to keep them, or KEEP 0 to throw them away";
}

size_t Limiter::BytesOf(std::string_view name, const Policy& policy) {
  // With the plan's place in the policy, and the links of its node.
  constexpr size_t kBytesPerPlan = sizeof(Plans::Named) + sizeof(Plan) + 32;
  return sizeof(Limiter) + name.size() + (policy.plans.size() * kBytesPerPlan) +
         (FactsOf(policy.algorithm).has_periods ? sizeof(PeriodHistory) : 0);
}

bool Limiter::HasRoomFor(const Policy& policy) const {
  const size_t before = BytesOf(name_, meter_.policy());
  const size_t after = BytesOf(name_, policy);
  return after <= before || memory_.budget().HasRoomForDefinition(after - before);
}

void Limiter::CountDefinitionBytes() {
  size_t bytes = BytesOf(name_, policy());
  if (const Periods* periods = meter_.periods()) {
    bytes += periods->history().past.size() * sizeof(PastPeriod);
    bytes += periods->history().own.corrections.size() * sizeof(Correction);
    const auto count = [&bytes](const auto& former) { bytes += sizeof former + (former.plans.size() * sizeof(Plan)); };
    std::ranges::for_each(periods->history().former_limits, count);
    std::ranges::for_each(periods->history().own.limits, count);
  }
  memory_.SetDefinitionBytes(bytes);
}

void Limiter::Define(Policy policy, Owner owner, const Operation& operation) {
  PeriodsAt(operation);  // A period that has ended does so under the old policy.
  if (policy != meter_.policy()) ExpectEarlierDeaths();
  if (policy.ban_ms.empty() && !meter_.policy().ban_ms.empty()) ++ban_epoch_;
  if ((sides_ && sides_->anchors().table().size() > 0) || (cold_ != nullptr && cold_->schedules() > 0)) {
    meter_.periods()->NoteOwnLimits(meter_.policy(), policy, operation.now);
  }
  const size_t former_policies = limits_.former_policies().size();
  limits_.Define(policy, operation.now.steady_us);
  meter_.Define(std::move(policy), operation.now);
  owner_ = owner;
  idleness_ = {};
  LogDefinition(operation);
  // So a stream of DEFINEs cannot pile up former policies faster than they are forgotten.
  constexpr size_t kLeftToSweeper = 8;
  if (limits_.former_policies().size() > std::max(former_policies, kLeftToSweeper))
    LimitEditor(*this, operation).Tidy();
}

void Limiter::AcceptOldKeys(const Operation& operation) {
  if (std::exchange(has_old_keys_, false)) LogDefinition(operation);
}

void Limiter::EndDraft(const Operation& operation) {
  draft_ = 0;
  LogDefinition(operation);
}

void Limiter::LogAllButKeys(const Operation& operation) {
  LogDefinition(operation);
  LimitEditor(*this, operation).LogAllOverrides();
}

uint64_t Limiter::PageEnd(uint64_t first_hash) const {
  return std::min({keys_.ShardEnd(first_hash), limits_.plans().assignments().ShardEnd(first_hash),
                   sides_ ? sides_->RangeEnd(first_hash) : kLastHash});
}

size_t Limiter::EncodePage(uint64_t first_hash, ByteBuffer& page, uint64_t last_hash) const {
  size_t count = 0;
  const auto add_key = [&](const Entry& entry) {
    if (!entry.value.empty()) AppendPageEntry(page, entry.key.view(), entry.value);
    ++count;
  };
  const auto add_side_record = [&](std::string_view key, const SideRecord& record) {
    page.AppendSized(key);
    AppendSideRecord(page, record);
    ++count;
  };
  keys_.VisitShard(first_hash, add_key, std::min(last_hash, PageEnd(first_hash)));
  VisitSideRecords(first_hash, add_side_record, last_hash);
  return count;
}

void Limiter::VisitSideRecords(uint64_t first_hash, const SideVisitor& visit, uint64_t last_hash) const {
  last_hash = std::min(last_hash, PageEnd(first_hash));
  limits_.plans().Visit(first_hash, last_hash, visit);
  if (sides_) sides_->Visit(first_hash, last_hash, visit);
}

int64_t Limiter::WindowMs(const Operation& operation) {
  return WithGauge(nullptr, operation, [](const auto& gauge) { return gauge.window_ms(); });
}

const OverrideRecord* Limiter::OverrideOf(const Key& key, int64_t now_us) {
  const OverrideRecord* own = limits_.overrides().Find(key);
  return own != nullptr && !own->HasEnded(now_us) ? own : nullptr;
}

std::string_view Limiter::PlanOf(const Key& key) {
  const Plans::Named* plan = limits_.plans().Find(key);
  return plan != nullptr ? std::string_view(plan->first) : "";
}

int64_t Limiter::CountKeysOn(std::string_view plan) const {
  return static_cast<int64_t>(limits_.plans().CountKeysOn(plan)) + (cold_ != nullptr ? cold_->KeysOn(plan) : 0);
}

bool Limiter::HasClosedUsage(const Operation& operation) {
  const Periods* periods = PeriodsAt(operation);
  if (policy().keep.value_or(0) == 0) return false;
  const bool has_cold_schedules = cold_ != nullptr && cold_->schedules() > 0;
  if (periods->history().past.empty() && !has_subscriptions() && !has_cold_schedules) return false;
  const auto any_is_kept = [periods](const std::map<uint64_t, int64_t>& keys_by_period) {
    return std::ranges::any_of(
        keys_by_period, [periods](const auto& of) { return IsOwnMark(of.first) || periods->AgeOf(of.first) > 0; });
  };
  bool found = (cold_ != nullptr && any_is_kept(cold_->keys_by_period)) ||
               (sides_ && any_is_kept(sides_->closed_periods().keys_by_period()));
  for (Uint128 hash = 0; !found && hash < kAllHashes; hash = Uint128{keys_.ShardEnd(static_cast<uint64_t>(hash))} + 1) {
    keys_.VisitShard(static_cast<uint64_t>(hash), [&](const Entry& entry) {
      const uint64_t mark = entry.value.high();
      found |= IsOwnMark(mark) ? EndOfMark(mark) <= operation.now.wall_ms() : periods->AgeOf(mark) > 0;
    });
  }
  return found;
}

const Periods* Limiter::PeriodsAt(const Operation& operation) {
  Periods* periods = meter_.periods();
  if (periods != nullptr) Advance(*periods, operation);
  return periods;
}

bool Limiter::Retains(const Key& key, uint64_t mark, const Now& now) {
  const Periods& periods = *meter_.periods();
  if (!IsOwnMark(mark)) return periods.Retains(policy(), mark);
  const std::optional<Schedule> schedule = ScheduleOf(key);
  return schedule && OwnPeriods::Retains(policy(), periods, *schedule, mark, now);
}

Failure Limiter::FindLackOfRoom(size_t pending) const {
  if (policy().max_keys > 0 && HasMostKeys(pending)) return Failure::kMaxKeys;
  return memory_.HasRoomForKey() ? Failure::kNone : Failure::kMemory;
}

bool Limiter::HasMostKeys(size_t pending) const {
  return std::cmp_greater_equal(static_cast<size_t>(key_count()) + pending,
                                PartitionMark::Of(name_).ShareOf(policy().max_keys));
}

void Limiter::OnPeriodsMoved(Periods::Moved moved, const Operation& operation) {
  ExpectEarlierDeaths();
  if (moved == Periods::Moved::kDefinition) LogDefinition(operation);
  counters_.MarkUnsaved(operation);
}

void Limiter::ExpectEarlierDeaths() {
  next_search_us_ = 0;
  keys_.ExpectEarlierDeaths();
  if (sides_) sides_->ExpectEarlierLapses();
  if (cold_ != nullptr) cold_->ExpectDeathAt(0);
}

void Limiter::EraseIfEmpty(const Key& key) {
  Entry* entry = keys_.Find(key);
  if (entry != nullptr && entry->value.empty() && !HasHolds(key) && FindBan(key) == nullptr) keys_.Erase(key, *entry);
}

[[gnu::noinline]] void Limiter::ApplySideRecord(const Key& key, const SideRecord& record) {
  using enum SideRecord::Kind;
  if (record.is_of_plan()) return limits_.plans().Assign(key, record.plan, record.kind == kRequestedPlan);
  if (record.kind == kMovedOut) return KeyMover(*this).Forget(key);
  if (!sides_) sides_ = std::make_unique<SideTable>(keys_.seed(), memory_);
  sides_->Apply(key, record);
  if (record.kind == kEndOfUsage) return PutState(key, {});
  if (record.kind == kReceipt || record.kind >= kClosedUsage) return;
  if (record.kind != kHold && record.kind != kBan) {
    EraseIfEmpty(key);
  } else if (keys_.Find(key) == nullptr) {
    keys_.Insert(key);
  }
  keys_.ExpectEarlierDeath(key.hash);
}

const Bans::Ban* Limiter::FindBan(const Key& key) {
  const Bans::Ban* ban = sides_ ? sides_->bans().Find(key) : nullptr;
  // Only damaged data has a ban without BAN, and a plain check would not see it.
  return ban != nullptr && ban->epoch == ban_epoch_ && !policy().ban_ms.empty() ? ban : nullptr;
}

void Limiter::KeepIfClosed(const Key& key, const KeyState& state) {
  if (state.empty() || !(IsOwnMark(state.high()) || meter_.periods()->Retains(policy(), state.high()))) return;
  ApplySideRecord(key, {.kind = SideRecord::Kind::kClosedUsage,
                        .units = Saturate(state.low()),
                        .era = static_cast<int64_t>(state.high())});
}

Idleness Limiter::IdlenessAt(int64_t now_us) const {
  if (owner_ != Owner::kApp) return {};
  const Totals& totals = counters_.totals();
  const int64_t units = SaturatingAdd(SaturatingAdd(totals.allowed, totals.denied), totals.charged);
  return idleness_.After(entry_count() == 0 && overrides().empty() && !has_cold_rows(), units, now_us);
}

void Limiter::LogDefinition(const Operation& operation) {
  operation.changes.Add({.kind = DefinitionChange::Kind::kDefine, .id = id_, .value = Encode(definition())});
  ++definition_version_;
  CountDefinitionBytes();
  counters_.MarkUnsaved(operation);
}

}  // namespace hotkv
