#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "limiter/cold/cold_counts.h"
#include "limiter/counters.h"
#include "limiter/keys/key_table.h"
#include "limiter/limits/key_limits.h"
#include "limiter/meter.h"
#include "limiter/policy/definition.h"
#include "limiter/requests/decision.h"
#include "limiter/side/side_table.h"

namespace hotkv {

// Puts a limiter's parts together: the meter, the keys, their own limits, the side records and the counters. It does no
// I/O, reads no clock, and belongs to one thread at a time. Steady time never goes back from one call to the next. Keys
// are within kMaxKeyBytes, and costs are at least 0.
//
// Account decides on one key and changes it, LimitEditor changes its limit, KeyPeriods reads its past, Quota keeps its
// credits, SubscriptionEditor gives it anchors and grants, KeySearch lists keys, Applier loads a limiter from a copy,
// Sweeper frees what has run out, and KeyMover takes keys to the disk and back. A caller that names a key has seen to
// it that the key is not cold.
class Limiter {
 public:
  // The policy has passed FindFault, apart from its zone. The budget outlives the limiter.
  Limiter(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget);
  // A new limiter, whose creation is logged.
  static std::unique_ptr<Limiter> Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Operation& operation);

  Key Hash(std::string_view key) const { return keys_.Hash(key); }
  // For a limiter that is itself out of the cache, these stages come before those of Prefetch. They load what a plain
  // check reads, a few lines at a time, since the processor drops prefetches that come all at once.
  static constexpr int kOwnPrefetchStages = 3;
  void PrefetchOwn(uint64_t hash, int stage) const {
    if (stage == 0) {
      PrefetchObject(keys_);
    } else if (stage == 1) {
      keys_.PrefetchDirectory(hash);
      PrefetchObject(counters_.totals());
      limits_.Prefetch();
    } else {
      keys_.PrefetchShard(hash);
      meter_.Prefetch();
    }
  }
  int prefetch_stages() const {
    return meter_.facts().keeps_charges ? KeyTable::kPrefetchStages : KeyTable::kFirstLogStage;
  }
  void Prefetch(uint64_t hash, int stage, const Entry*& guess) const {
    if (stage < KeyTable::kFirstLogStage || stage < prefetch_stages()) keys_.Prefetch(hash, stage, guess);
  }
  // For SideTable::PrefetchReceipt. The limiter has side records.
  uint64_t ReceiptHash(std::string_view key, std::string_view id) const {
    return Hash(IdHash::Of(key, id, static_cast<uint64_t>(id_seed_)).view()).hash;
  }

  // Why it cannot take this policy without losing something, as a phrase for a user; empty if it can.
  std::optional<std::string> FindConflict(const Policy& policy, const Operation& operation);
  // Whether max_memory has room for what the policy adds, such as plans.
  bool HasRoomFor(const Policy& policy) const;
  // What a limiter takes without any key.
  static size_t BytesOf(std::string_view name, const Policy& policy);
  // The policy has passed FindFault and FindConflict.
  void Define(Policy policy, Owner owner, const Operation& operation);
  // Logs all that pages do not hold, for a copy that starts empty.
  void LogAllButKeys(const Operation& operation);
  // The last hash of a page that starts at this one.
  uint64_t PageEnd(uint64_t first_hash) const;
  // Appends that page's keys and side records, and returns how many they are. `last_hash` may end it sooner.
  size_t EncodePage(uint64_t first_hash, ByteBuffer& page, uint64_t last_hash = kLastHash) const;
  // Visits the side records of that page, assignments included. Some may have lapsed.
  void VisitSideRecords(uint64_t first_hash, const SideVisitor& visit, uint64_t last_hash = kLastHash) const;

  // The policy's window, or the length of the current period.
  [[gnu::noinline]] int64_t WindowMs(const Operation& operation);
  // Null unless the key has one that has not ended.
  const OverrideRecord* OverrideOf(const Key& key, int64_t now_us);
  // Empty if the key is on no plan.
  std::string_view PlanOf(const Key& key);
  // Empty if it is on the limiter's periods, and has been for as long as these are kept.
  std::optional<Schedule> ScheduleOf(const Key& key) { return sides_ ? sides_->anchors().Find(key) : std::nullopt; }
  bool HasSubscription(const Key& key) { return ScheduleOf(key) || (sides_ && !sides_->BooksOf(key).empty()); }
  // Whether any key has usage in a closed period that is kept. For keys' own periods it errs toward yes.
  bool HasClosedUsage(const Operation& operation);
  // Null unless it is a fixed window.
  const Periods* PeriodsAt(const Operation& operation);
  std::vector<DeniedKey> Top(size_t count, Now now) { return counters_.Top(count, now); }
  int64_t DeniedLately(const Key& key, Now now) { return counters_.DeniedLately(key, now); }

  LimiterId id() const { return id_; }
  const std::string& name() const { return name_; }
  const Policy& policy() const { return meter_.policy(); }
  const AlgorithmFacts& facts() const { return meter_.facts(); }
  Definition definition() const;
  Tally tally() const { return {counters_.totals(), meter_.odometer().period}; }
  const Counters& counters() const { return counters_; }
  Owner owner() const { return owner_; }
  bool declared() const { return owner_ == Owner::kConfig; }
  // It is an application's, has held nothing for a day as of its last sweep, and holds nothing now.
  bool IsAbandoned() const { return idleness_.HasLastedADay(swept_us_) && IdlenessAt(swept_us_) == idleness_; }
  bool has_old_keys() const { return has_old_keys_; }
  void AcceptOldKeys(const Operation& operation);
  int64_t draft() const { return draft_; }
  void EndDraft(const Operation& operation);
  int64_t revision() const { return revision_; }
  // It is saved with the next Define.
  void set_revision(int64_t revision) { revision_ = revision; }
  // Includes those that have ended since they were last tidied.
  const Overrides::Map& overrides() const { return limits_.overrides().map(); }
  const KeyLimits& limits() const { return limits_; }
  int64_t ban_epoch() const { return ban_epoch_; }
  // Rises whenever the definition is logged.
  uint64_t definition_version() const { return definition_version_; }
  // Those in memory. It includes keys that have run out since the last sweep.
  const KeyTable& keys() const { return keys_; }
  // These two count the cold keys too.
  int64_t key_count() const { return static_cast<int64_t>(keys_.size()) + (cold_ != nullptr ? cold_->keys : 0); }
  int64_t CountKeysOn(std::string_view plan) const;
  bool has_cold_rows() const { return cold_ != nullptr && cold_->rows > 0; }
  // They outlive the limiter, or are taken away first.
  void set_cold_counts(ColdCounts* counts) { cold_ = counts; }
  const ColdCounts* cold_counts() const { return cold_; }
  // Null while it has no side records, so that they cost one test where they are not used.
  const SideTable* sides() const { return sides_.get(); }
  size_t hold_count() const { return sides_ ? sides_->hold_count() : 0; }
  // Whether any key in memory has a schedule or books.
  bool has_subscriptions() const { return sides_ && sides_->has_subscriptions(); }
  size_t receipt_count() const { return sides_ ? sides_->receipt_count() : 0; }
  // Keys and side records in memory.
  size_t entry_count() const {
    return keys_.size() + (sides_ ? sides_->size() : 0) + limits_.plans().assignments().size();
  }
  size_t memory_bytes() const { return memory_.bytes(); }
  // What keeps it from tracking a key, once `pending` other new keys are added. A sweep may make room.
  Failure FindLackOfRoom(size_t pending = 0) const;

 private:
  friend class Account;
  friend class Applier;
  friend class KeyMover;
  friend class KeyPeriods;
  friend class KeySearch;
  friend class LimitEditor;
  friend class Quota;
  friend class SubscriptionEditor;
  friend class Sweeper;

  // Calls `use` with the algorithm at this moment, as it applies to a key with this drain of its own, which may be
  // null.
  template <typename Use>
  auto WithGauge(const Drain* own, const Operation& operation, Use use) {
    return meter_.Visit([&](auto& algorithm) {
      if constexpr (requires { algorithm.periods(); }) Advance(algorithm.periods(), operation);
      return use(algorithm.At(policy(), own, operation.now));
    });
  }
  void Advance(Periods& periods, const Operation& operation) {
    const Periods::Moved moved = periods.Advance(policy(), operation.now);
    if (moved != Periods::Moved::kNothing) OnPeriodsMoved(moved, operation);
  }
  // It is a fixed window.
  const Periods& AdvancedPeriods(const Operation& operation) {
    Periods& periods = *meter_.periods();
    Advance(periods, operation);
    return periods;
  }
  // Whether the key's usage under this mark may still be asked for. The periods have been advanced.
  bool Retains(const Key& key, uint64_t mark, const Now& now);
  [[gnu::noinline]] void OnPeriodsMoved(Periods::Moved moved, const Operation& operation);
  // Takes the parts that Meter and KeyLimits have not.
  void LoadRestOf(Definition definition);
  void CountDefinitionBytes();
  [[gnu::noinline]] bool HasMostKeys(size_t pending) const;
  void ExpectEarlierDeaths();
  // A key with holds or a ban has an entry, even with nothing charged. That is how it counts as tracked. These three
  // keep it so.
  void PutState(const Key& key, KeyState state) {
    keys_.Put(key, std::move(state), HasHolds(key) || FindBan(key) != nullptr);
  }
  void EraseIfEmpty(const Key& key);
  void ApplySideRecord(const Key& key, const SideRecord& record);
  // Applies it, and logs it.
  void Record(const Key& key, const SideRecord& record, const Operation& operation) {
    operation.changes.AddSideRecord(id_, key.bytes, record);
    ApplySideRecord(key, record);
  }
  bool HasHolds(const Key& key) { return hold_count() > 0 && sides_->NextLapseUs(key).has_value(); }
  // Null if the key has none, or it was lifted. It may have ended.
  const Bans::Ban* FindBan(const Key& key);
  // Comes before a fixed window's state is replaced or freed. It is not logged, since a copy does the same.
  [[gnu::noinline]] void KeepIfClosed(const Key& key, const KeyState& state);
  void LogDefinition(const Operation& operation);
  Idleness IdlenessAt(int64_t now_us) const;

  // First, since the other parts report to it until they are destroyed.
  MemoryMeter memory_;
  LimiterId id_;
  std::unique_ptr<SideTable> sides_;
  KeyTable keys_;
  Counters counters_;
  Meter meter_;
  KeyLimits limits_;
  // No search for room sweeps before this steady time.
  int64_t next_search_us_ = 0;
  std::string name_;
  Owner owner_ = Owner::kAdmin;
  bool has_old_keys_ = false;
  int64_t id_seed_ = 0;
  int64_t ban_epoch_ = 0;
  int64_t revision_ = 0;
  int64_t draft_ = 0;
  uint64_t definition_version_ = 0;
  ColdCounts* cold_ = nullptr;
  Idleness idleness_;
  int64_t swept_us_ = 0;
};

}  // namespace hotkv
