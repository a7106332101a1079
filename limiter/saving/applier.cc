#include "limiter/saving/applier.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "limiter/saving/codec.h"

namespace hotkv {
namespace {

// A change of books replaces their start, and keeps the grants that follow one that a charge has read.
bool KeepsWholeGrants(const SideRecord& change, std::string_view old) {
  const auto kept = static_cast<size_t>(change.units);
  if (kept == 0 || kept > old.size()) return true;
  Books books;
  books.Read(old);
  return !change.bytes.empty() && std::ranges::count(books.grants, kept, &Grant::bytes_after) > 0;
}

struct PendingChange {
  KeyChange change;
  Limiter* limiter = nullptr;
  Key key;
  const Entry* guess = nullptr;
};

// Reads the next records that have to be applied; none at the end.
std::span<PendingChange> ReadGroup(SegmentReader& reader, const Applier::Targets& targets,
                                   std::span<PendingChange> room) {
  size_t count = 0;
  Limiter* limiter = nullptr;
  while (count < room.size() && reader.Next(room[count].change)) {
    PendingChange& pending = room[count];
    if (limiter == nullptr || limiter->id() != pending.change.id) limiter = targets.find(pending.change.id);
    if (limiter == nullptr) continue;
    pending.limiter = limiter;
    pending.key = limiter->Hash(pending.change.key);
    if (!targets.wants || targets.wants(pending.change, pending.key.hash)) ++count;
  }
  return room.first(count);
}

}  // namespace

void Applier::LoadDefinition(Definition definition) {
  HOTKV_ASSERT(definition.policy.algorithm == limiter_.policy().algorithm);
  const Periods* periods = limiter_.meter_.periods();
  const bool changes_deaths =
      definition.policy != limiter_.policy() || (periods != nullptr && definition.periods != periods->history());
  limiter_.meter_ = Meter(definition.policy, {definition.anchor, definition.floor_ms, limiter_.tally().period});
  limiter_.LoadRestOf(std::move(definition));
  if (changes_deaths) limiter_.ExpectEarlierDeaths();
}

void Applier::LoadTally(const Tally& tally, Dates dates) {
  limiter_.counters_.Load(tally.totals);
  Periods* periods = limiter_.meter_.periods();
  if (periods == nullptr) return;
  if (dates == Dates::kListed ? periods->LoadCurrent(tally.period) : periods->LoadRegularCurrent(tally.period)) {
    limiter_.ExpectEarlierDeaths();
  }
}

bool Applier::LoadTally(std::string_view bytes, Dates dates) {
  const std::optional<Tally> tally = DecodeTally(bytes);
  if (tally) LoadTally(*tally, dates);
  return tally.has_value();
}

void Applier::LoadFirstTally(const Totals& totals, Span period, const Operation& operation) {
  // The periods that are kept need numbers below the current one's, and get their dates when they are listed.
  Definition unlisted = limiter_.definition();
  unlisted.periods.listed = false;
  LoadDefinition(std::move(unlisted));
  const uint64_t number = limiter_.tally().period.number + static_cast<uint64_t>(limiter_.policy().keep.value_or(0));
  LoadTally({totals, {number, period}});
  limiter_.PeriodsAt(operation);
}

bool Applier::LoadOverride(std::string_view key, std::string_view bytes) {
  const std::optional<OverrideRecord> record = DecodeOverride(bytes);
  if (!record || key.size() > kMaxKeyBytes) return false;
  limiter_.limits_.overrides().Set(limiter_.Hash(key), *record);
  return true;
}

bool Applier::LoadPage(std::string_view page, uint64_t first_hash, uint64_t last_hash) {
  // The states wait here, so that their shard need not grow step by step.
  std::vector<Key> keys;
  std::vector<KeyState> states;
  const auto load_states = [&] {
    limiter_.keys_.Expect(keys);
    for (size_t i = 0; i < keys.size(); ++i) {
      if (!Apply(keys[i], states[i], Copy::kExact)) return false;
    }
    keys.clear();
    states.clear();
    return true;
  };
  for (ByteReader in(page); !in.empty();) {
    const Key key = limiter_.Hash(in.Sized());
    const bool wanted = key.hash >= first_hash && key.hash <= last_hash;
    if (key.bytes.size() > kMaxKeyBytes) return false;
    if (in.Skip(kSideTag)) {
      const SideRecord record = ReadSideRecord(in);
      if (!in.ok() || !load_states() || (wanted && !Apply(key, record, Copy::kExact))) return false;
      continue;
    }
    KeyState state = ReadState(in);
    if (!in.ok() || (keys.size() == kMaxShardEntries && !load_states())) return false;
    if (!wanted) continue;
    keys.push_back(key);
    states.push_back(std::move(state));
  }
  return load_states();
}

[[gnu::flatten]] bool Applier::Replay(std::string_view segment, const Targets& targets) {
  // A few at a time, so that their keys' cache misses overlap.
  std::array<PendingChange, 64> room;
  SegmentReader reader(segment);
  for (std::span group = ReadGroup(reader, targets, room); !group.empty(); group = ReadGroup(reader, targets, room)) {
    for (int stage = 0; stage < KeyTable::kPrefetchStages; ++stage) {
      for (PendingChange& pending : group) pending.limiter->Prefetch(pending.key.hash, stage, pending.guess);
    }
    for (PendingChange& pending : group) {
      const auto apply = [&](auto& effect) {
        return Applier(*pending.limiter).Apply(pending.key, effect, targets.copy);
      };
      if (!std::visit(apply, pending.change.effect)) return false;
    }
  }
  return reader.ok();
}

bool Applier::Apply(const Key& key, KeyState& state, Copy copy) {
  if (!limiter_.meter_.CanHold(state)) return false;
  if (limiter_.facts().has_periods) KeepClosedUsage(key, state, copy);
  limiter_.PutState(key, std::move(state));
  return true;
}

void Applier::KeepClosedUsage(const Key& key, const KeyState& next, Copy copy) {
  const Periods& periods = *limiter_.meter_.periods();
  const Entry* entry = periods.may_retain_past() || limiter_.has_subscriptions() ? limiter_.keys_.Find(key) : nullptr;
  const uint64_t mark = entry != nullptr ? entry->value.high() : 0;
  const bool is_left = IsOwnMark(mark) ? !next.empty() && next.high() != mark : mark < next.high();
  if (entry != nullptr && is_left) limiter_.KeepIfClosed(key, entry->value);
  // By its own clock, such a copy may already have closed the period that this change was made in.
  if (copy == Copy::kSelfExpiring && limiter_.sides_) {
    const uint64_t open = IsOwnMark(next.high()) ? next.high() : periods.current().number;
    limiter_.ApplySideRecord(key, {.kind = SideRecord::Kind::kClosedUsage, .era = static_cast<int64_t>(open)});
  }
}

bool Applier::Apply(const Key& key, const Step& step, Copy copy) {
  if (!limiter_.meter_.CanTake(step)) return false;
  KeyTable& keys = limiter_.keys_;
  Entry* found = keys.Find(key);
  Entry& entry = found != nullptr ? *found : keys.Insert(key);
  bool fits = false;
  keys.Modify(entry, [&](KeyState& state) {
    fits = std::visit([&](const auto& one) { return one.ApplyTo(state, copy); }, step);
  });
  if (std::holds_alternative<WindowRefund>(step)) keys.ExpectEarlierDeath(key.hash);
  if (entry.value.empty()) limiter_.EraseIfEmpty(key);
  return fits;
}

bool Applier::Apply(const Key& key, const SideRecord& record, Copy /*copy*/) {
  if (record.kind == SideRecord::Kind::kReceipt && key.bytes.size() != IdHash::kBytes) return false;
  if (record.kind == SideRecord::Kind::kGrant || record.kind == SideRecord::Kind::kUnpaid) return false;
  if (record.kind >= SideRecord::Kind::kAnchor && record.kind <= SideRecord::Kind::kEndOfUsage &&
      !limiter_.facts().has_periods)
    return false;
  if (record.kind == SideRecord::Kind::kBooks && limiter_.sides_ &&
      !KeepsWholeGrants(record, limiter_.sides_->BooksOf(key)))
    return false;
  limiter_.ApplySideRecord(key, record);
  return true;
}

}  // namespace hotkv
