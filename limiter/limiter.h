#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "limiter/algorithms/gauge.h"
#include "limiter/change.h"
#include "limiter/decision.h"
#include "limiter/definition.h"
#include "limiter/keys/key_table.h"
#include "limiter/now.h"
#include "limiter/overrides.h"
#include "limiter/top_denied.h"

namespace hotkv {

// The moment of a call, and where its changes go. Reads take one too, since any call may be the first to see that a
// fixed window's period has ended.
struct Operation {
  Now now;
  ChangeLog& changes;
};

// A key's usage, in terms that do not depend on a limiter's odometer.
struct Usage {
  // Of a bucket or a fixed window.
  Uint128 femtos = 0;
  // Of a sliding window, oldest first, in steady time.
  std::vector<Charge> charges{};

  bool operator==(const Usage&) const = default;
};

// A policy with its overrides, keys and totals. It does no I/O, reads no clock, and belongs to one thread at a time.
// Steady time never goes back from one call to the next. Keys are within kMaxKeyBytes and costs are at least 0.
class Limiter {
 public:
  // The policy has passed FindFault. The budget outlives the limiter.
  Limiter(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget);

  // A new limiter, whose creation is logged.
  static std::unique_ptr<Limiter> Create(LimiterId id, Definition definition, uint64_t seed, MemoryBudget& budget,
                                         const Operation& operation);

  Key Hash(std::string_view key) const { return keys_.Hash(key); }
  void Prefetch(uint64_t hash, int stage) const {
    if (stage < KeyTable::kFirstLogStage || policy().algorithm == Algorithm::kSlidingWindow)
      keys_.Prefetch(hash, stage);
  }

  // For when a pipeline names many limiters, most of which are out of the cache. KeyTable's own steps come next.
  void PrefetchSelf() const {
    constexpr size_t kCacheLineBytes = 64;
    for (size_t at = 0; at < sizeof(Limiter); at += kCacheLineBytes) {
      PrefetchLine(reinterpret_cast<const char*>(this) + at);
    }
  }

  // Commands, in limiter.cc

  OrShortage<Decision> Check(const Key& key, int64_t cost, const Operation& operation) {
    return Check(key, cost, Room::kUnknown, operation);
  }
  Decision Peek(const Key& key, const Operation& operation);
  LongDecision LongPeek(const Key& key, const Operation& operation);
  void Reset(const Key& key, const Operation& operation);
  OrShortage<LongDecision> Adjust(const Key& key, int64_t delta, int64_t age_ms, const Operation& operation);
  std::vector<DeniedKey> Top(size_t count, Now now);
  // The policy's window, or the length of the current period.
  [[gnu::noinline]] int64_t WindowMs(const Operation& operation);

  // The steps of CheckAll, in limiter.cc

  // What an enforcing limiter would say to this cost, with nothing charged or counted.
  LongDecision Weigh(const Key& key, int64_t cost, const Operation& operation);
  // What stands in the way of tracking this key, once `pending` other new keys are added. It may sweep.
  Shortage MakeRoom(const Key& key, size_t pending, const Operation& operation);
  // Check, for a key that MakeRoom has passed or that a shadow may do without. It cannot fail, even if the parts before
  // it have filled the memory.
  Decision CheckWithRoom(const Key& key, int64_t cost, const Operation& operation) {
    return Check(key, cost, policy().shadow ? Room::kUnknown : Room::kPromised, operation).value;
  }
  void CountDenial(const Key& key, int64_t cost, const Operation& operation);

  // Changes of policy, in limiter_policy.cc

  // The policy has passed FindFault, and has this limiter's algorithm.
  void Define(Policy policy, bool declared, const Operation& operation);
  // No limit takes the override away.
  [[nodiscard]] Shortage SetOverride(const Key& key, std::optional<int64_t> limit, const Operation& operation);
  std::optional<int64_t> OverrideOf(const Key& key);
  // Logs all that pages of keys do not hold, for a copy that starts empty.
  void LogAllButKeys(const Operation& operation);

  // Upkeep, in limiter_upkeep.cc

  struct Swept {
    uint64_t last_hash = 0;
    size_t looked_at = 0;
  };
  // Frees the idle keys of the shard that holds `hash`.
  [[gnu::noinline]] Swept SweepShard(uint64_t hash, const Operation& operation);
  // For when nobody waits, since it takes time in proportion to the keys.
  void SweepAll(const Operation& operation);
  // Frees a shard's worth of a dropped limiter. False once what is left is cheap to destroy.
  bool FreeSome();

  // Copies, in limiter_copy.cc. Nothing here is logged, and false means that the input is damaged.

  // Appends the keys from `first_hash` to the end of its shard, and returns how many they are.
  size_t EncodePage(uint64_t first_hash, ByteBuffer& page) const;
  // Takes the keys whose hashes lie in first_hash..last_hash.
  [[nodiscard]] bool LoadPage(std::string_view page, uint64_t first_hash = 0, uint64_t last_hash = kLastHash);
  [[nodiscard]] bool Apply(const Key& key, KeyChange& change);
  void LoadTally(const Tally& tally) {
    tally_ = tally;
    tally_round_ = 0;
  }
  // The policy has passed FindFault, and has this limiter's algorithm. Overrides that it changed are loaded after it.
  void LoadDefinition(Definition definition);
  void LoadOverride(const Key& key, const OverrideRecord& record);
  void UnloadOverride(const Key& key) { overrides_.Remove(key); }
  // Empty if nothing is in use.
  std::optional<Usage> UsageOf(const Key& key, const Operation& operation);
  // A fixed window's femtos are whole units; charges are as KeyState::FromCharges needs them.
  void LoadUsage(const Key& key, const Usage& usage, const Operation& operation);

  LimiterId id() const { return id_; }
  const Definition& definition() const { return definition_; }
  const std::string& name() const { return definition_.name; }
  const Policy& policy() const { return definition_.policy; }
  const Tally& tally() const { return tally_; }
  const Overrides::Map& overrides() const { return overrides_.map(); }
  // Includes keys that have run out since the last sweep.
  const KeyTable& keys() const { return keys_; }
  size_t memory_bytes() const { return memory_.bytes(); }

 private:
  template <Gauge G>
  class Reaper;
  enum class Room : uint8_t { kUnknown, kPromised };

  // Calls `use` with the algorithm at this moment, as it applies to a key with this override, which may be null.
  template <typename Use>
  auto WithGauge(const Override* own, const Operation& operation, Use use) {
    if (policy().algorithm == Algorithm::kSlidingWindow) return use(WindowAt(operation.now));
    if (policy().is_bucket()) return use(BucketAt(own, operation.now));
    return use(PeriodAt(operation));
  }
  WindowGauge WindowAt(Now now) const { return {policy().window_ms, definition_.floor_ms, now.steady_ms()}; }
  BucketGauge BucketAt(const Override* own, Now now) {
    if (own != nullptr) return {own->drain, own->drain.At(now.steady_us)};
    if (reading_.time_us != now.steady_us) reading_ = drain_.At(now.steady_us);
    return {drain_, reading_};
  }
  PeriodGauge PeriodAt(const Operation& operation) {
    if (!tally_.period.Covers(operation.now.wall_ms()))
      MovePeriod(tally_.period.Following(policy(), operation.now.wall_ms()), operation);
    return {tally_.period, operation.now.wall_ms()};
  }
  [[gnu::noinline]] void MovePeriod(const Period& period, const Operation& operation);

  int64_t LimitOf(const Override* own) const { return own != nullptr ? own->limit : policy().limit; }
  OrShortage<Decision> Check(const Key& key, int64_t cost, Room room, const Operation& operation);
  // `entry` is the key's, or null if it has none.
  template <Gauge G>
  Shortage AddUnits(const G& gauge, const Key& key, Entry* entry, int64_t units, Room room, const Operation& operation);
  Shortage FindShortage(size_t pending) const;
  void ToShortDecision(Decision& decision, const Operation& operation);
  void Count(int64_t Totals::* total, int64_t units, const Operation& operation);
  void LogDefinition(const Operation& operation);
  void StoreOverride(const Key& key, const Override& own, const Operation& operation);

  MemoryMeter memory_;
  LimiterId id_;
  Definition definition_;
  Tally tally_;
  uint64_t tally_round_ = 0;
  Drain drain_;
  // The drain at the latest moment asked for, which a whole pipeline shares.
  Drain::Reading reading_;
  KeyTable keys_;
  Overrides overrides_;
  // MakeRoom does not sweep before this steady time.
  int64_t next_search_us_ = 0;
  // Null while no recent denial is known.
  std::unique_ptr<TopDenied> top_;
};

inline const KeyState kIdleState;

// Takes null for a key that has no entry.
inline const KeyState& StateOf(const Entry* entry) { return entry != nullptr ? entry->state : kIdleState; }

}  // namespace hotkv
