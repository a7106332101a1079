#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <utility>

#include "limiter/registry.h"

namespace hotkv {

// Frees idle keys, lapsed side records and dropped limiters, in slices. None of it is logged: a stored key that has run
// out is as good as absent. A round starts about once a second (every five with ten million keys), and passes over the
// shards in which nothing can have run out.
class Sweeper {
 public:
  // Gets a limiter, and a number that is its place in the host's order. False ends the slice.
  using Visitor = std::function<bool(uint64_t place, Limiter& limiter, const Operation& operation)>;
  // Offers the host's limiters in order, from a place on, until the visitor says false. True if it came to the end.
  using Limiters = std::function<bool(uint64_t first_place, const Visitor& visit)>;

  // Each does under a millisecond of whatever is due, and is true if more is waiting. Limiters may come and go between
  // two steps. `now_us` is any clock that does not go back.
  bool Step(const Limiters& limiters, int64_t now_us);
  bool Step(Registry& registry, const Operation& operation);
  // Tidies a slice of the overrides that the steps have come across, if one is due, and notes which limiters are idle.
  // Unlike a step, this is logged. The step for a Registry does it too.
  void Tidy(const Limiters& limiters, int64_t now_us);
  // The places of some limiters that were abandoned when a step saw them. The host drops those that still are.
  std::set<uint64_t> TakeAbandoned() { return std::exchange(abandoned_, {}); }

  // For when nobody waits, since it takes time in proportion to the keys.
  static void SweepAll(Limiter& limiter, const Operation& operation);
  // Only the shards that hold this hash.
  static void SweepShardOf(Limiter& limiter, uint64_t hash, const Operation& operation) {
    SweepShard(limiter, hash, operation);
  }
  // For a limiter that is full: keys that have run out should not hold a place until the next round. False if it has
  // not looked, because it did a moment ago.
  [[gnu::noinline]] static bool SearchForRoom(Limiter& limiter, uint64_t hash, const Operation& operation);
  // Frees a shard's worth of a dropped limiter. False once what is left is cheap to destroy.
  static bool FreeSome(Limiter& dropped);

 private:
  // Work is counted, not timed, in entries looked at.
  static constexpr size_t kSliceWork = 8000;

  enum class Haste : uint8_t { kOthersWait, kNone };

  // Frees what has run out in the shards that hold `hash`.
  static Swept SweepShard(Limiter& limiter, uint64_t hash, const Operation& operation,
                          Haste haste = Haste::kOthersWait);
  static Swept SweepSideRecords(Limiter& limiter, uint64_t hash, const Operation& operation);
  // For a key that does not simply follow the limiter's odometer: the least time that its entry has left, in ms.
  static std::optional<int64_t> OwnWaitMs(Limiter& limiter, const Entry& entry, const Operation& operation);
  // The same for an entry with an own mark.
  static int64_t OwnPeriodWaitMs(Limiter& limiter, const Entry& entry, const Operation& operation);

  uint64_t place_ = 0;
  uint64_t hash_ = 0;
  // Those that this round has left so far.
  size_t entries_ = 0;
  int64_t next_round_us_ = 0;
  // The places of the limiters that need tidying.
  std::set<uint64_t> untidy_;
  int64_t next_tidy_us_ = 0;
  std::set<uint64_t> abandoned_;
};

}  // namespace hotkv
