#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "limiter/counters.h"
#include "limiter/decision.h"
#include "limiter/definition.h"
#include "limiter/keys/key_table.h"
#include "limiter/meter.h"
#include "limiter/overrides.h"
#include "limiter/side/side_table.h"

namespace hotkv {

// Puts a limiter's parts together: the meter, the keys, their own limits, the side records and the counters. It does no
// I/O, reads no clock, and belongs to one thread at a time. Steady time never goes back from one call to the next. Keys
// are within kMaxKeyBytes, and costs are at least 0.
//
// Account decides on one key and changes it, Applier loads a limiter from a copy, and Sweeper frees what has run out.
class Limiter {
 public:
  // The policy has passed FindFault, apart from its zone. The budget outlives the limiter.
  Limiter(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget);
  // A new limiter, whose creation is logged.
  static std::unique_ptr<Limiter> Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Operation& operation);

  Key Hash(std::string_view key) const { return keys_.Hash(key); }
  void Prefetch(uint64_t hash, int stage) const {
    if (stage < KeyTable::kFirstLogStage || meter_.facts().keeps_charges) keys_.Prefetch(hash, stage);
  }

  // The policy has passed FindFault, and has this limiter's algorithm.
  void Define(Policy policy, bool declared, const Operation& operation);
  // No limit takes the override away.
  [[nodiscard]] Failure SetOverride(const Key& key, std::optional<int64_t> limit, const Operation& operation);
  // Logs all that pages do not hold, for a copy that starts empty.
  void LogAllButKeys(const Operation& operation);
  // The last hash of a page that starts at this one.
  uint64_t PageEnd(uint64_t first_hash) const;
  // Appends that page's keys and side records, and returns how many they are.
  size_t EncodePage(uint64_t first_hash, ByteBuffer& page) const;

  // The policy's window, or the length of the current period.
  [[gnu::noinline]] int64_t WindowMs(const Operation& operation);
  std::optional<int64_t> OverrideOf(const Key& key);
  std::vector<DeniedKey> Top(size_t count, Now now) { return counters_.Top(count, now); }

  LimiterId id() const { return id_; }
  const std::string& name() const { return name_; }
  const Policy& policy() const { return meter_.policy(); }
  Definition definition() const;
  Tally tally() const { return {counters_.totals(), meter_.odometer().period}; }
  const Overrides::Map& overrides() const { return overrides_.map(); }
  // Includes keys that have run out since the last sweep.
  const KeyTable& keys() const { return keys_; }
  // Null while it has no side records, so that they cost one test where they are not used.
  const SideTable* sides() const { return sides_.get(); }
  size_t hold_count() const { return sides_ ? sides_->hold_count() : 0; }
  size_t receipt_count() const { return sides_ ? sides_->receipt_count() : 0; }
  // Keys and side records.
  size_t entry_count() const { return keys_.size() + hold_count() + receipt_count(); }
  size_t memory_bytes() const { return memory_.bytes(); }

 private:
  friend class Account;
  friend class Applier;
  friend class Sweeper;

  // Calls `use` with the algorithm at this moment, as it applies to a key with this override, which may be null.
  template <typename Use>
  auto WithGauge(const Override* own, const Operation& operation, Use use) {
    return meter_.Visit([&](auto& algorithm) {
      if (algorithm.Advance(policy(), operation.now)) OnOdometerMoved(operation);
      return use(algorithm.At(policy(), own != nullptr ? &own->drain : nullptr, operation.now));
    });
  }
  [[gnu::noinline]] void OnOdometerMoved(const Operation& operation);
  // A key with holds has an entry, even with nothing charged. That is how it counts as tracked. These three keep it so.
  void PutState(const Key& key, KeyState state) { keys_.Put(key, std::move(state), HasHolds(key)); }
  void EraseIfEmpty(const Key& key);
  void ApplySideRecord(const Key& key, const SideRecord& record);
  bool HasHolds(const Key& key) { return hold_count() > 0 && sides_->NextLapseUs(key).has_value(); }
  void LogDefinition(const Operation& operation);
  void StoreOverride(const Key& key, const Override& own, const Operation& operation);

  // First, since the other parts report to it until they are destroyed.
  MemoryMeter memory_;
  LimiterId id_;
  Meter meter_;
  KeyTable keys_;
  Overrides overrides_;
  std::unique_ptr<SideTable> sides_;
  Counters counters_;
  // No search for room sweeps before this steady time.
  int64_t next_search_us_ = 0;
  std::string name_;
  bool declared_;
  int64_t id_seed_;
};

}  // namespace hotkv
