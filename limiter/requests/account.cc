#include "limiter/requests/account.h"

#include <algorithm>

#include "limiter/partition.h"
#include "limiter/periods/key_periods.h"
#include "limiter/requests/decide.h"
#include "limiter/requests/request.h"
#include "limiter/sweeper.h"

namespace hotkv {
namespace {

const KeyState kIdleState;

}  // namespace

// The templates come before their callers: Clang 19 does not instantiate one for a generic lambda that stands above it.
template <typename Use>
auto Account::WithState(Entry* entry, Use use) {
  return limiter_.WithGauge(own_.own_drain(), operation_, [&]<Gauge G>(G&& gauge) {
    if constexpr (std::is_same_v<G, PeriodGauge>) {
      if (gauge.has_earlier_numbers()) [[unlikely]] {
        gauge.set_earlier_units(EarlierUnits());
      }
    }
    if (entry != nullptr) gauge.Refresh(entry->value);
    return use(gauge, entry, entry != nullptr ? entry->value : kIdleState);
  });
}

// Every charge ends here.
template <Gauge G>
void Account::AddUnits(const G& gauge, Entry* entry, int64_t units) {
  if constexpr (std::derived_from<G, PeriodGauge>) {
    if (entry != nullptr && gauge.IsOfPastNumber(entry->value)) limiter_.KeepIfClosed(key_, entry->value);
  }
  KeyTable& keys = limiter_.keys_;
  keys.Modify(entry != nullptr ? *entry : keys.Insert(key_),
              [&](KeyState& state) { gauge.Add(state, units, log(), limiter_.memory_); });
}

OrFailure<Decision> Account::CheckWith(const auto& gauge, Entry* entry, int64_t cost, auto decide, auto pay) {
  // Built where it is returned: copying a struct whose fields were just written stalls the processor.
  OrFailure<Decision> result = {decide()};
  if (!result.value.allowed) {
    CountDenial({.shadow = policy().shadow, .cost = cost, .used = result.value.current, .limit = result.value.limit});
    ToShortDecision(result.value);
  } else if (cost > 0) {
    if (const Failure failure = entry == nullptr ? MakeRoomForKey(0) : Failure::kNone; failure == Failure::kNone) {
      pay();
      AddUnits(gauge, entry, cost);
      Count(&Totals::allowed, cost);
      result.value.remaining -= cost;
    } else if (!policy().shadow) {
      // A shadow must never turn a request away, so it lets this one through uncounted.
      result.failure = failure;
      RecordLackOfRoom(cost);
    }
  }
  return result;
}

// A check is a dozen small steps, and the calls between them would be a third of its work. Its rare steps are noinline.
[[gnu::flatten]] OrFailure<Decision> Account::Check(int64_t cost) {
  if (limiter_.sides_ || !limiter_.meter_.has_plain_checks()) [[unlikely]] {
    if (limiter_.hold_count() > 0 || !policy().ban_ms.empty() || !policy().notify.empty() ||
        !limiter_.facts().takes_checks())
      return CheckAsRequest(cost);
    if (needs_quota()) return CheckQuota(cost);
  }
  // It looks only once, and so needs no bookmark.
  return WithState(limiter_.keys_.Find(key_), [&](const auto& gauge, Entry* entry, const KeyState& state) {
    return CheckWith(gauge, entry, cost, [&] { return hotkv::Decide(gauge, state, limit(), cost); }, [] {});
  });
}

[[gnu::flatten]] OrFailure<Decision> Account::CheckQuota(int64_t cost) {
  Quota of_key = quota();
  // A search for room may move the key's books.
  if (of_key.entry() == nullptr && limiter_.FindLackOfRoom() != Failure::kNone) return CheckAsRequest(cost);
  return CheckWith(
      of_key.gauge(), of_key.entry(), cost, [&] { return of_key.Decide(QuotaLimit(), cost); },
      [&] { of_key.Pay(limit(), cost); });
}

Decision Account::DecideQuota(int64_t cost, const Held& held, int64_t replaced) {
  return quota().Decide(QuotaLimit(), cost, held, replaced);
}

LongDecision Account::WaitsOfQuota(const Decision& decision, int64_t held) {
  return quota().WithWaits(QuotaLimit(), decision, held);
}

int64_t Account::ChargeQuota(int64_t units) {
  Quota of_key = quota();
  const int64_t added = std::min(units, kMaxInteger - of_key.used());
  if (added == 0) return 0;
  of_key.Pay(LimitBeneathBlock(), added);
  AddUnits(of_key.gauge(), of_key.entry(), added);
  return added;
}

Quota::Limit Account::QuotaLimit() {
  if (limit() > 0) return {limit()};
  return {.blocks = is_lent_ || limiter_.OverrideOf(key_, now_us()) != nullptr || !limiter_.PlanOf(key_).empty()};
}

int64_t Account::LimitBeneathBlock() {
  if (limit() > 0) return limit();
  const Plan* plan = policy().FindPlan(limiter_.PlanOf(key_));
  return plan != nullptr && plan->limit > 0 ? plan->limit : policy().limit;
}

bool Account::IsUsedUpFor(int64_t cost) {
  if (!needs_quota()) return cost <= limit() && Charged() > limit() - cost;
  const Decision decision = DecideQuota(cost, {}, 0);
  return !decision.allowed && decision.retry_after_ms != kNeverFits;
}

int64_t Account::IncludedRoom() {
  return needs_quota() ? quota().IncludedRoom(limit()) : std::max<int64_t>(0, limit() - Charged());
}

Span Account::CurrentPeriod() {
  if (limiter_.ScheduleOf(key_)) return KeyPeriods(limiter_, key_, operation_).current().span;
  return limiter_.AdvancedPeriods(operation_).current().span;
}

OrFailure<Decision> Account::CheckAsRequest(int64_t cost) {
  const auto [decision, failure] = RunRequest({.short_decision = true}, {&limiter_, key_, cost}, operation_);
  return {decision, failure};
}

OrFailure<LongDecision> Account::Adjust(int64_t delta, int64_t age_ms) {
  return RunRequest({.kind = UsageRequest::Kind::kAdjust, .age_ms = age_ms}, {&limiter_, key_, delta}, operation_);
}

[[gnu::flatten]] OrFailure<ThrottleDecision> Account::Throttle(ThrottleRequest request) {
  HOTKV_ASSERT(limiter_.meter_.facts().rate_in_request);
  const ThrottleGauge gauge(now_us(), policy().window_ms);
  KeyTable& keys = limiter_.keys_;
  Entry* entry = keys.Find(key_);
  request.limit = std::min(request.limit, limit());
  OrFailure<ThrottleDecision> result = {gauge.Decide(entry != nullptr ? entry->value : kIdleState, request)};
  KeyState state = gauge.StateFullIn(result.value.reset_ns);
  if (!result.value.allowed) {
    CountDenial({.shadow = policy().shadow,
                 .cost = std::max<int64_t>(0, request.quantity),
                 .used = result.value.limit - result.value.remaining,
                 .limit = result.value.limit});
  } else if (request.quantity < 0 && entry != nullptr) {
    log().SetState(state);
    limiter_.PutState(key_, std::move(state));
    keys.ExpectEarlierDeath(key_.hash);
    Count(&Totals::refunded, -std::max(request.quantity, -kMaxInteger));
  } else if (request.quantity > 0) {
    if (entry == nullptr) result.failure = MakeRoomForKey(0);
    if (result.failure == Failure::kNone) {
      log().SetState(state);
      keys.Modify(entry != nullptr ? *entry : keys.Insert(key_), [&](KeyState& old) { old = std::move(state); });
      Count(&Totals::allowed, request.quantity);
    } else if (!policy().shadow) {
      RecordLackOfRoom(request.quantity);
    }
  }
  if (!policy().shadow) return result;
  result.value.allowed = true;
  result.value.retry_after_ns.reset();
  return {result.value};
}

void Account::UseLimit(int64_t limit) {
  is_lent_ = limiter_.OverrideOf(key_, now_us()) == nullptr &&
             (limiter_.PlanOf(key_).empty() || limiter_.limits_.plans().IsRequested(key_));
  if (is_lent_) own_.limit = limit;
}

Decision Account::Peek() {
  Decision decision = Decide(1);
  ToShortDecision(decision);
  return decision;
}

LongDecision Account::LongPeek(int64_t cost) {
  LongDecision decision = Weigh(cost);
  if (policy().shadow) decision.Allow();
  return decision;
}

void Account::Reset() {
  if (limiter_.FindBan(key_) != nullptr) Record({.kind = SideRecord::Kind::kEndOfBans});
  if (limiter_.HasHolds(key_)) Record({.kind = SideRecord::Kind::kEndOfAllHolds});
  // The state of a closed period has to stay. A key with no entry may still be stored, but only with usage that has run
  // out.
  if (needs_quota()) {
    quota().Reset();
  } else if (limiter_.facts().has_periods) {
    Refund(kMaxInteger, 0);
  } else if (HasEntry()) {
    Import({});
  }
}

[[gnu::flatten]] Decision Account::Decide(int64_t cost, int64_t replaced) {
  const Held holds = held();
  const auto decide = [&](const auto& gauge, Entry* /*entry*/, const KeyState& state) {
    return hotkv::Decide(gauge, state, limit(), cost, holds, replaced);
  };
  Decision decision = needs_quota() ? DecideQuota(cost, holds, replaced) : WithState(decide);
  if (const int64_t banned_ms = BannedMs(); banned_ms > 0) decision.Ban(banned_ms);
  return decision;
}

[[gnu::flatten]] LongDecision Account::WithWaits(const Decision& decision) {
  const int64_t held_units = held().units;
  if (needs_quota()) return WaitsOfQuota(decision, held_units);
  return WithState([&](const auto& gauge, Entry* /*entry*/, const KeyState& state) {
    return hotkv::WithWaits(decision, gauge, state, held_units);
  });
}

void Account::ToShortDecision(Decision& decision) {
  if (policy().shadow) decision.Allow();
  if (decision.retry_after_ms == kNeverFits) decision.retry_after_ms = WaitInsteadOfNever();
}

std::optional<int64_t> Account::WaitForTurn(int64_t cost, int64_t held_units) {
  return WithState([&](const auto& gauge, Entry* /*entry*/, const KeyState& state) {
    const bool can_count_it = gauge.Used(state) <= kMaxInteger - cost;
    return can_count_it ? WaitBesideHolds(gauge, state, limit(), cost, held_units) : std::nullopt;
  });
}

int64_t Account::BannedMs() {
  const Bans::Ban* ban = limiter_.FindBan(key_);
  return ban != nullptr && now_us() < ban->free_us ? DivideRoundingUp<int64_t>(ban->free_us - now_us(), 1000) : 0;
}

int64_t Account::EarlierUnits() { return KeyPeriods(limiter_, key_, operation_).EarlierUnits(); }

const SideTable::Receipt* Account::FindReceipt(const IdHash& id) {
  return limiter_.receipt_count() > 0 ? limiter_.sides_->FindReceipt(id, now_us()) : nullptr;
}

std::optional<int64_t> Account::FindHold(const IdHash& id) {
  return limiter_.hold_count() > 0 ? limiter_.sides_->FindHold(key_, id, now_us()) : std::nullopt;
}

Failure Account::MakeRoomForKey(size_t pending) {
  const Failure failure = limiter_.FindLackOfRoom(pending);
  if (failure == Failure::kNone || !Sweeper::SearchForRoom(limiter_, key_.hash, operation_)) return failure;
  return limiter_.FindLackOfRoom(pending);
}

Failure Account::MakeRoomForId() {
  if (!limiter_.memory_.HasRoomForKey()) Sweeper::SearchForRoom(limiter_, key_.hash, operation_);
  return limiter_.memory_.HasRoomForKey() ? Failure::kNone : Failure::kMemoryForId;
}

[[gnu::flatten]] int64_t Account::Charge(int64_t units) {
  HOTKV_ASSERT(units > 0 && limiter_.meter_.facts().takes_checks());
  if (needs_quota()) return ChargeQuota(units);
  return WithState([&]<Gauge G>(const G& gauge, Entry* entry, const KeyState& state) {
    const int64_t added = std::min(units, kMaxInteger - gauge.Used(state));
    // What goes beyond the limit is unpaid, and that is noted in the key's books.
    if (std::is_same_v<G, PeriodGauge> && added > limit() - gauge.Used(state)) return ChargeQuota(units);
    if (added > 0) AddUnits(gauge, entry, added);
    return added;
  });
}

int64_t Account::Refund(int64_t units, int64_t age_ms) {
  if (needs_quota()) return quota().Refund(units, age_ms);
  return WithState([&]<Gauge G>(const G& gauge, Entry* entry, const KeyState& state) -> int64_t {
    const int64_t before = gauge.Used(state);
    if (before == 0) return 0;
    if constexpr (std::is_same_v<G, PeriodGauge>) {
      if (gauge.has_earlier_numbers()) {
        return gauge.Reaches(age_ms) ? KeyPeriods(limiter_, key_, operation_).Refund(std::min(units, before)) : 0;
      }
    }
    limiter_.keys_.Modify(*entry, [&](KeyState& changed) { gauge.Refund(changed, units, age_ms, log()); });
    const int64_t refunded = before - gauge.Used(state);
    limiter_.keys_.ExpectEarlierDeath(key_.hash);
    if (state.empty()) limiter_.EraseIfEmpty(key_);
    return refunded;
  });
}

int64_t Account::CountUnforgivenBans() {
  const Bans::Ban* last = limiter_.FindBan(key_);
  return last != nullptr && now_us() < last->forgiven_us ? last->count : 0;
}

int64_t Account::NextBanMs() {
  if (limiter_.FindBan(key_) == nullptr && !limiter_.memory_.HasRoomForKey()) return 0;
  const std::vector<int64_t>& steps_ms = policy().ban_ms;
  return steps_ms.at(std::min(static_cast<size_t>(CountUnforgivenBans()), steps_ms.size() - 1));
}

int64_t Account::StartBan() {
  const int64_t ban_ms = NextBanMs();
  if (ban_ms == 0) return 0;
  const int64_t earlier = CountUnforgivenBans();
  const int64_t forgive_ms = policy().forgive_ms > 0 ? policy().forgive_ms : kDefaultForgiveMs;
  Record({.kind = SideRecord::Kind::kBan,
          .units = SaturatingAdd(earlier, 1),
          .until_us = now_us() + ((ban_ms + forgive_ms) * 1000),
          .turn_us = now_us() + (ban_ms * 1000),
          .era = limiter_.ban_epoch_});
  RecordEvent({.type = EventType::kBan, .banned_ms = ban_ms, .count = SaturatingAdd(earlier, 1)});
  return ban_ms;
}

void Account::Record(const SideRecord& record) {
  const bool has_id = record.kind == SideRecord::Kind::kReceipt || record.kind == SideRecord::Kind::kHold;
  if (has_id && limiter_.id_seed_ == 0) {
    limiter_.id_seed_ = IdSeed();
    limiter_.LogDefinition(operation_);
  }
  const Key key = record.kind == SideRecord::Kind::kReceipt ? limiter_.Hash(record.id.view()) : key_;
  limiter_.Record(key, record, operation_);
}

Usage Account::Export() {
  if (needs_quota()) return {.femtos = ToFemtos(Charged())};
  return WithState([](const auto& gauge, Entry* /*entry*/, const KeyState& state) { return gauge.Export(state); });
}

void Account::Import(const Usage& usage) {
  KeyState state =
      limiter_.WithGauge(own_.own_drain(), operation_, [&](const auto& gauge) { return gauge.Import(usage); });
  if (!state.empty() && limiter_.ScheduleOf(key_)) state = KeyState(quota().mark(), state.low());
  log().SetState(state);
  // An idle key whose ban is over has no claim to a place.
  if (!state.empty() || HasEntry()) limiter_.PutState(key_, std::move(state));
}

void Account::AddToPeriod(int64_t units) {
  const Quota of_key = quota();
  AddUnits(of_key.gauge(), of_key.entry(), units);
}

SideRecord Account::CopyNotes() {
  const auto* notes = limiter_.sides_ ? limiter_.sides_->copy_notes().Find(key_) : nullptr;
  return notes != nullptr && now_us() < notes->value.until_us ? notes->value.AsRecord() : SideRecord();
}

int64_t Account::Charged() {
  if (needs_quota()) return quota().used();
  return WithState([](const auto& gauge, Entry* /*entry*/, const KeyState& state) { return gauge.Used(state); });
}

int64_t Account::WaitInsteadOfNever() {
  return std::max(limiter_.facts().has_periods ? CurrentPeriod().length_ms() : limiter_.WindowMs(operation_),
                  BannedMs());
}

// Until the first record is kept, this is the seed that the limiter will then take. It follows from the secret one of
// the tables, so that this layer needs no source of randomness.
int64_t Account::IdSeed() const {
  if (limiter_.id_seed_ != 0) return limiter_.id_seed_;
  // The partitions of a limiter become one line of a dump, so they have to agree.
  const PartitionMark mark = PartitionMark::Of(limiter_.name_);
  const Key hashed = mark.count > 1 ? HashKey(mark.tail, 0) : limiter_.Hash(limiter_.name_);
  return static_cast<int64_t>((hashed.hash >> 1) | 1);
}

}  // namespace hotkv
