#pragma once

#include <cstdint>

#include "limiter/limiter.h"

namespace hotkv {

// One key of one limiter, during one operation. It must not outlast a change of the key's override.
class Account {
 public:
  Account(Limiter& limiter, const Key& key, const Operation& operation)
      : limiter_(limiter), key_(key), operation_(operation), own_(limiter.overrides_.Find(key)) {}

  // Whole commands

  OrShortage<Decision> Check(int64_t cost) { return Check(cost, Room::kUnknown); }
  Decision Peek();
  LongDecision LongPeek();
  void Reset();
  OrShortage<LongDecision> Adjust(int64_t delta, int64_t age_ms);

  // The steps of CheckAll

  // What an enforcing limiter would say to this cost, with nothing charged or counted.
  LongDecision Weigh(int64_t cost);
  // What stands in the way of tracking this key, once `pending` other new keys are added. It may sweep.
  Shortage MakeRoom(size_t pending);
  // Check, for a key that MakeRoom has passed or that a shadow may do without. It cannot fail, even if the parts before
  // it have filled the memory.
  Decision CheckWithRoom(int64_t cost) { return Check(cost, policy().shadow ? Room::kUnknown : Room::kPromised).value; }
  void CountDenial(int64_t cost) { limiter_.counters_.AddDenial(key_, cost, operation_); }

  // Usage apart from the odometer. Import replaces the key's, whatever the caps.

  Usage Export();
  void Import(const Usage& usage);

 private:
  enum class Room : uint8_t { kUnknown, kPromised };

  // Calls `use` with the gauge, the key's entry or null, and its state.
  template <typename Use>
  auto WithState(Use use);
  OrShortage<Decision> Check(int64_t cost, Room room);
  template <Gauge G>
  Shortage AddUnits(const G& gauge, Entry* entry, int64_t units, Room room);
  Shortage FindShortage(size_t pending) const;
  void ToShortDecision(Decision& decision);

  const Policy& policy() const { return limiter_.policy(); }
  int64_t limit() const { return own_ != nullptr ? own_->limit : policy().limit; }
  KeyLog log() const { return {operation_.changes, limiter_.id_, key_.bytes}; }
  void Count(int64_t Totals::* total, int64_t units) { limiter_.counters_.Add(total, units, operation_); }

  Limiter& limiter_;
  Key key_;
  const Operation& operation_;
  // Null unless the key has a limit of its own.
  const Override* own_;
};

}  // namespace hotkv
