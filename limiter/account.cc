#include "limiter/account.h"

#include <algorithm>

#include "limiter/decide.h"
#include "limiter/sweeper.h"

namespace hotkv {
namespace {

const KeyState kIdleState;

}  // namespace

// The templates come before their callers: Clang 19 does not instantiate one for a generic lambda that stands above it.
template <typename Use>
auto Account::WithState(Use use) {
  Entry* entry = limiter_.keys_.Find(key_);
  return limiter_.WithGauge(own_, operation_, [&](const auto& gauge) {
    if (entry != nullptr) gauge.Refresh(entry->value);
    return use(gauge, entry, entry != nullptr ? entry->value : kIdleState);
  });
}

template <Gauge G>
Shortage Account::AddUnits(const G& gauge, Entry* entry, int64_t units, Room room) {
  HOTKV_ASSERT(units > 0);
  KeyTable& keys = limiter_.keys_;
  if (entry == nullptr) {
    const Shortage shortage = room == Room::kPromised ? Shortage::kNone : MakeRoom(0);
    if (shortage != Shortage::kNone) return shortage;
    entry = &keys.Insert(key_);
  }
  keys.Modify(*entry, [&](KeyState& state) { gauge.Add(state, units, log(), limiter_.memory_); });
  return Shortage::kNone;
}

// A check is a dozen small steps, and the calls between them would be a third of its work. Its rare steps are noinline.
[[gnu::flatten]] OrShortage<Decision> Account::Check(int64_t cost, Room room) {
  return WithState([&](const auto& gauge, Entry* entry, const KeyState& state) {
    // Built where it is returned: copying a struct whose fields were just written stalls the processor.
    OrShortage<Decision> result = {Decide(gauge, state, limit(), cost)};
    if (!result.value.allowed) {
      CountDenial(cost);
      ToShortDecision(result.value);
    } else if (cost > 0) {
      if (const Shortage shortage = AddUnits(gauge, entry, cost, room); shortage == Shortage::kNone) {
        Count(&Totals::allowed, cost);
        result.value.remaining -= cost;
      } else if (!policy().shadow) {
        // A shadow must never turn a request away, so it lets this one through uncounted.
        result.shortage = shortage;
      }
    }
    return result;
  });
}

Decision Account::Peek() {
  Decision decision = WithState(
      [&](const auto& gauge, Entry* /*entry*/, const KeyState& state) { return Decide(gauge, state, limit(), 1); });
  ToShortDecision(decision);
  return decision;
}

LongDecision Account::LongPeek() {
  LongDecision decision = Weigh(1);
  if (policy().shadow) decision.Allow();
  return decision;
}

LongDecision Account::Weigh(int64_t cost) {
  return WithState([&](const auto& gauge, Entry* /*entry*/, const KeyState& state) {
    return WithWaits(Decide(gauge, state, limit(), cost), gauge, state);
  });
}

void Account::Reset() {
  // A key with no entry may still be stored, but only with usage that has run out.
  if (Entry* entry = limiter_.keys_.Find(key_)) {
    limiter_.keys_.Erase(key_, *entry);
    log().SetState(KeyState());
  }
}

OrShortage<LongDecision> Account::Adjust(int64_t delta, int64_t age_ms) {
  const Shortage shortage = WithState([&](const auto& gauge, Entry* entry, const KeyState& state) {
    const int64_t used = gauge.Used(state);
    if (const int64_t units = std::min(delta, kMaxInteger - used); units > 0) {
      const Shortage found = AddUnits(gauge, entry, units, Room::kUnknown);
      if (found == Shortage::kNone) Count(&Totals::charged, units);
      return found;
    }
    if (delta >= 0 || used == 0) return Shortage::kNone;
    KeyTable& keys = limiter_.keys_;
    keys.Modify(*entry,
                [&](KeyState& changed) { gauge.Refund(changed, -std::max(delta, -kMaxInteger), age_ms, log()); });
    Count(&Totals::refunded, used - gauge.Used(state));
    keys.ExpectEarlierDeath(key_.hash);
    if (state.empty()) keys.Erase(key_, *entry);
    return Shortage::kNone;
  });
  return {LongPeek(), policy().shadow ? Shortage::kNone : shortage};
}

Usage Account::Export() {
  return WithState([](const auto& gauge, Entry* /*entry*/, const KeyState& state) { return gauge.Export(state); });
}

void Account::Import(const Usage& usage) {
  KeyState state = limiter_.WithGauge(own_, operation_, [&](const auto& gauge) { return gauge.Import(usage); });
  log().SetState(state);
  limiter_.keys_.Put(key_, std::move(state));
}

Shortage Account::MakeRoom(size_t pending) {
  const Shortage shortage = FindShortage(pending);
  if (shortage == Shortage::kNone || !Sweeper::SearchForRoom(limiter_, key_.hash, operation_)) return shortage;
  return FindShortage(pending);
}

Shortage Account::FindShortage(size_t pending) const {
  if (policy().max_keys > 0 && limiter_.keys_.size() + pending >= static_cast<size_t>(policy().max_keys)) {
    return Shortage::kMaxKeys;
  }
  return limiter_.memory_.HasRoomForKey() ? Shortage::kNone : Shortage::kMemory;
}

// HotKV's clients expect a denial to have a positive wait.
void Account::ToShortDecision(Decision& decision) {
  if (policy().shadow) decision.Allow();
  if (decision.retry_after_ms == kNeverFits) decision.retry_after_ms = limiter_.WindowMs(operation_);
}

}  // namespace hotkv
