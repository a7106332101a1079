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

namespace hotkv {

// Puts a limiter's parts together: the meter, the keys, their own limits, and the counters. It does no I/O, reads no
// clock, and belongs to one thread at a time. Steady time never goes back from one call to the next. Keys are within
// kMaxKeyBytes, and costs are at least 0.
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
  [[nodiscard]] Shortage SetOverride(const Key& key, std::optional<int64_t> limit, const Operation& operation);
  // Logs all that pages do not hold, for a copy that starts empty.
  void LogAllButKeys(const Operation& operation);
  // Appends the keys from `first_hash` to the end of its shard, and returns how many they are.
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
  void LogDefinition(const Operation& operation);
  void StoreOverride(const Key& key, const Override& own, const Operation& operation);

  // First, since the other parts report to it until they are destroyed.
  MemoryMeter memory_;
  LimiterId id_;
  Meter meter_;
  KeyTable keys_;
  Overrides overrides_;
  Counters counters_;
  // No search for room sweeps before this steady time.
  int64_t next_search_us_ = 0;
  std::string name_;
  bool declared_;
};

}  // namespace hotkv
