#pragma once

#include <cstdint>
#include <optional>

#include "limiter/events/event_log.h"
#include "limiter/limiter.h"
#include "limiter/subscriptions/quota.h"

namespace hotkv {

// One key of one limiter, during one operation. It must not outlast a change of the key's limit.
class Account {
 public:
  Account(Limiter& limiter, const Key& key, const Operation& operation)
      : limiter_(limiter),
        key_(key),
        operation_(operation),
        own_(limiter.limits_.empty() ? KeyLimit{limiter.policy().limit} : limiter.limits_.Of(key, now_us())) {}

  // Puts this limit in the place of the limiter's, unless the key has one of its own. A bucket's rate stays.
  void UseLimit(int64_t limit);

  // Whole commands without an id. RunRequest has the others.

  OrFailure<Decision> Check(int64_t cost);
  OrFailure<LongDecision> Adjust(int64_t delta, int64_t age_ms);
  // The algorithm is Throttle.
  OrFailure<ThrottleDecision> Throttle(ThrottleRequest request);
  Decision Peek();
  LongDecision LongPeek(int64_t cost = 1);
  void Reset();

  // Questions. Each answers as an enforcing limiter would, and charges and counts nothing.

  LongDecision Weigh(int64_t cost) { return WithWaits(Decide(cost)); }
  // The cost would take the place of a hold of `replaced` units.
  Decision Decide(int64_t cost, int64_t replaced = 0);
  LongDecision WithWaits(const Decision& decision);
  // HotKV's clients expect a denial to have a positive wait, and a shadow allows everything.
  void ToShortDecision(Decision& decision);
  // For a cost that does not fit now: when it will, if the held units stay. Empty if it never will.
  std::optional<int64_t> WaitForTurn(int64_t cost, int64_t held_units);
  // What is left of the key's ban, rounded up; 0 if it is free.
  int64_t BannedMs();
  int64_t CountUnforgivenBans();
  // It has no bytes if there are none, and borrows them otherwise.
  SideRecord CopyNotes();
  // Held units included.
  int64_t Used() { return SaturatingAdd(Charged(), held().units); }
  int64_t Charged();
  int64_t limit() const { return own_.limit; }
  // Whether what is charged keeps this cost from fitting, which it would with nothing in use.
  bool IsUsedUpFor(int64_t cost);
  // What it has left without credits. Held units are not taken off.
  int64_t IncludedRoom();
  // Of a fixed window: the key's own, if it has that.
  Span CurrentPeriod();
  Held held() { return limiter_.hold_count() > 0 ? limiter_.sides_->HeldBy(key_, now_us()) : Held(); }
  bool HasEntry() { return FindEntry() != nullptr; }
  // No sweep would free its entry.
  bool IsInUse() { return Charged() > 0 || held().count > 0 || BannedMs() > 0; }
  IdHash HashOf(std::string_view id) const { return IdHash::Of(key_.bytes, id, static_cast<uint64_t>(IdSeed())); }
  const SideTable::Receipt* FindReceipt(const IdHash& id);
  std::optional<int64_t> FindHold(const IdHash& id);

  // What stands in the way of tracking this key, once `pending` other new keys are added, or of a hold or a receipt.
  // Both may sweep.
  Failure MakeRoomForKey(size_t pending);
  Failure MakeRoomForId();

  // Changes. They ask for no room, and cannot fail.

  // Both return the units that they have moved: usage stays within 0 and 2^63-1.
  int64_t Charge(int64_t units);
  int64_t Refund(int64_t units, int64_t age_ms);
  // The key is free, and the policy has bans. Both return the ban's length, or 0 if there is no room to record it.
  int64_t NextBanMs();
  int64_t StartBan();
  // A receipt's id is in the record too.
  void Record(const SideRecord& record);
  void Count(int64_t Totals::* total, int64_t units) { limiter_.counters_.Add(total, units, operation_); }
  void CountDenial(const Refusal& refusal) {
    limiter_.counters_.AddDenial(key_, refusal.cost, operation_);
    RecordRefusal(refusal);
  }

  // Events.

  void RecordRefusal(const Refusal& refusal) {
    if (EventLog* events = operation_.changes.events())
      events->Refuse(limiter_.name_, key_.bytes, refusal, operation_.now);
  }
  [[gnu::noinline]] void RecordLackOfRoom(int64_t cost);
  // For the thresholds that a charge of these units has just passed.
  [[gnu::noinline]] void RecordThresholds(int64_t units);

  // Usage apart from the odometer, and without holds. Import replaces the key's.

  Usage Export();
  void Import(const Usage& usage);
  // In a fixed window, for units that have been paid for elsewhere. They are above 0, and leave room for the usage.
  void AddToPeriod(int64_t units);

  int64_t now_us() const { return operation_.now.steady_us; }

 private:
  Entry* FindEntry() { return limiter_.keys_.Find(key_, bookmark_); }
  // Calls `use` with the gauge, the key's entry or null, and its state.
  template <typename Use>
  auto WithState(Use use) {
    return WithState(FindEntry(), use);
  }
  template <typename Use>
  auto WithState(Entry* entry, Use use);
  template <Gauge G>
  void AddUnits(const G& gauge, Entry* entry, int64_t units);
  [[gnu::noinline]] OrFailure<Decision> CheckAsRequest(int64_t cost);
  OrFailure<Decision> CheckWith(const auto& gauge, Entry* entry, int64_t cost, auto decide, auto pay);
  [[gnu::noinline]] OrFailure<Decision> CheckQuota(int64_t cost);
  [[gnu::noinline]] Decision DecideQuota(int64_t cost, const Held& held, int64_t replaced);
  [[gnu::noinline]] LongDecision WaitsOfQuota(const Decision& decision, int64_t held);
  [[gnu::noinline]] int64_t ChargeQuota(int64_t units);
  // Only then can a key be more than its units under the limiter's numbers.
  bool needs_quota() const { return limiter_.has_subscriptions() || policy().limit == 0; }
  Quota quota() { return {limiter_, key_, operation_}; }
  Quota::Limit QuotaLimit();
  // For a charge that cannot be refused.
  int64_t LimitBeneathBlock();
  [[gnu::noinline]] int64_t WaitInsteadOfNever();
  [[gnu::noinline]] int64_t EarlierUnits();
  int64_t IdSeed() const;
  void RecordEvent(Event event);

  const Policy& policy() const { return limiter_.policy(); }
  KeyLog log() const { return {operation_.changes, limiter_.id_, key_.bytes}; }

  Limiter& limiter_;
  Key key_;
  const Operation& operation_;
  KeyLimit own_;
  KeyTable::Bookmark bookmark_;
  // UseLimit has put a limit in the place of the limiter's.
  bool is_lent_ = false;
};

}  // namespace hotkv
