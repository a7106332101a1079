#include "limiter/side/side_table.h"

#include <algorithm>

#include "limiter/side/key_holds.h"
#include "limiter/side/lapse_reaper.h"
#include "limiter/time/wall_clock.h"

namespace hotkv {

SideTable::SideTable(uint64_t seed, MemoryMeter& memory)
    : receipts_(seed, memory),
      holds_(seed, memory),
      bans_(seed, memory),
      closed_periods_(seed, memory),
      anchors_(seed, memory),
      books_(seed, memory),
      copy_notes_(seed, memory),
      memory_(memory) {
  memory_.Replace(0, sizeof(SideTable));
}

SideTable::~SideTable() { memory_.Replace(sizeof(SideTable), 0); }

size_t SideTable::OwnedHolds::heap_bytes() const { return holds ? holds->heap_bytes() : 0; }

template <typename Change>
void SideTable::ChangeHolds(HoldsEntry& entry, Change change) {
  holds_.Modify(entry, [&](OwnedHolds& owned) {
    if (!owned.holds) owned.holds = std::make_unique<KeyHolds>();
    hold_count_ -= owned.holds->size();
    change(*owned.holds);
    hold_count_ += owned.holds->size();
  });
}

[[gnu::flatten]] const SideTable::Receipt* SideTable::FindReceipt(const IdHash& id, int64_t now_us) {
  const auto* entry = receipts_.Find(receipts_.Hash(id.view()));
  return entry != nullptr && now_us < entry->value.until_us ? &entry->value : nullptr;
}

const KeyHolds* SideTable::LiveHoldsOf(const Key& key, int64_t now_us) {
  HoldsEntry* entry = holds_.Find(key);
  if (entry == nullptr) return nullptr;
  if (entry->value.holds->next_lapse_us() > now_us) return entry->value.holds.get();
  ChangeHolds(*entry, [now_us](KeyHolds& holds) { holds.DropLapsed(now_us); });
  if (entry->value.holds->size() > 0) return entry->value.holds.get();
  holds_.Erase(key, *entry);
  return nullptr;
}

Held SideTable::HeldBy(const Key& key, int64_t now_us) {
  const KeyHolds* holds = LiveHoldsOf(key, now_us);
  if (holds == nullptr) return {};
  return {.units = holds->units(),
          .count = static_cast<int64_t>(holds->size()),
          .next_lapse_ms = DivideRoundingUp<int64_t>(holds->next_lapse_us() - now_us, 1000)};
}

std::optional<int64_t> SideTable::FindHold(const Key& key, const IdHash& id, int64_t now_us) {
  const KeyHolds* holds = LiveHoldsOf(key, now_us);
  return holds != nullptr ? holds->UnitsOf(id) : std::nullopt;
}

std::optional<int64_t> SideTable::NextLapseUs(const Key& key) {
  const HoldsEntry* entry = holds_.Find(key);
  return entry != nullptr ? std::optional(entry->value.holds->next_lapse_us()) : std::nullopt;
}

void SideTable::PrefetchHolds(uint64_t key_hash, int stage) const {
  if (stage == 0) return holds_.PrefetchIndex(key_hash);
  const HoldsEntry* entry = holds_.PrefetchEntry(key_hash);
  if (stage == 1 || entry == nullptr) return;
  const auto* holds = reinterpret_cast<const char*>(entry->value.holds.get());
  PrefetchLine(holds);
  PrefetchLine(holds + sizeof(KeyHolds) - 1);
}

void SideTable::PrefetchBooks(uint64_t key_hash, int stage) const {
  if (stage == 0) return books_.PrefetchIndex(key_hash);
  const auto* entry = books_.PrefetchEntry(key_hash);
  if (stage > 1 && entry != nullptr) entry->value.PrefetchHeap();
}

void SideTable::Apply(const Key& key, const SideRecord& record) {
  using enum SideRecord::Kind;
  switch (record.kind) {
    case kReceipt: {
      HOTKV_ASSERT(key.bytes.size() == IdHash::kBytes);
      auto* found = receipts_.Find(key);
      (found != nullptr ? *found : receipts_.Insert(key)).value = {record.units, record.until_us, record.turn_us};
      return receipts_.ExpectEarlierDeath(key.hash);
    }
    case kHold:
    case kEndOfHold:
    case kEndOfAllHolds:
      return ApplyToHolds(key, record);
    case kBan:
    case kEndOfBans:
      return bans_.Apply(key, record);
    case kClosedUsage:
    case kClosedPeriod:
      return closed_periods_.Apply(key, record);
    case kAnchor:
      return anchors_.Apply(key, record);
    case kBooks:
      return ApplyToBooks(key, record);
    case kCopyNotes:
      return ApplyToCopyNotes(key, record);
    case kEndOfUsage:
      return closed_periods_.Erase(key);
    case kAssignment:
    case kRequestedPlan:
    case kMovedOut:
    case kGrant:
    case kUnpaid:
      FailAssertion("these are not for the side table", __FILE__, __LINE__);
  }
}

void SideTable::ApplyToHolds(const Key& key, const SideRecord& record) {
  using enum SideRecord::Kind;
  HoldsEntry* found = holds_.Find(key);
  if (found == nullptr && record.kind != kHold) return;
  HoldsEntry& entry = found != nullptr ? *found : holds_.Insert(key);
  ChangeHolds(entry, [&record](KeyHolds& holds) {
    if (record.kind == kHold) holds.Set({record.until_us, record.id, record.units});
    if (record.kind == kEndOfHold) holds.End(record.id);
    if (record.kind == kEndOfAllHolds) holds = KeyHolds();
  });
  holds_.ExpectEarlierDeath(key.hash);
  if (entry.value.holds->size() == 0) holds_.Erase(key, entry);
}

void SideTable::ApplyToBooks(const Key& key, const SideRecord& record) {
  auto* found = books_.Find(key);
  if (record.bytes.empty()) {
    if (found != nullptr) books_.Erase(key, *found);
    return;
  }
  books_.Modify(found != nullptr ? *found : books_.Insert(key),
                [&record](StoredBooks& books) { books.Splice(record.bytes, static_cast<size_t>(record.units)); });
}

void SideTable::ApplyToCopyNotes(const Key& key, const SideRecord& record) {
  auto* found = copy_notes_.Find(key);
  if (record.bytes.empty()) {
    if (found != nullptr) copy_notes_.Erase(key, *found);
    return;
  }
  copy_notes_.Modify(found != nullptr ? *found : copy_notes_.Insert(key), [&record](CopyNotes& notes) {
    notes.until_us = record.until_us;
    notes.bytes.Splice(record.bytes, 0);
  });
  copy_notes_.ExpectEarlierDeath(key.hash);
}

uint64_t SideTable::ShardEnd(uint64_t hash) const {
  return std::min({receipts_.ShardEnd(hash), holds_.ShardEnd(hash), bans_.table().ShardEnd(hash),
                   closed_periods_.table().ShardEnd(hash), anchors_.table().ShardEnd(hash), books_.ShardEnd(hash),
                   copy_notes_.ShardEnd(hash)});
}

uint64_t SideTable::RangeEnd(uint64_t first) const {
  // A shard has a bounded number of keys, but each of them may have many holds or closed periods.
  constexpr size_t kRecordsPerRange = 20'000;
  const uint64_t width = kLastHash / (((hold_count_ + closed_periods_.size()) / kRecordsPerRange) + 1);
  return std::min(ShardEnd(first), first + std::min(width, kLastHash - first));
}

void SideTable::Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const {
  const auto visit_receipt = [&visit](const auto& entry) {
    const auto& [units, until_us, turn_us] = entry.value;
    visit(entry.key.view(),
          {.kind = SideRecord::Kind::kReceipt, .units = units, .until_us = until_us, .turn_us = turn_us});
  };
  const auto visit_holds = [&visit](const HoldsEntry& entry) {
    entry.value.holds->ForEach([&](const KeyHolds::Hold& hold) {
      visit(entry.key.view(),
            {.kind = SideRecord::Kind::kHold, .id = hold.id, .units = hold.units, .until_us = hold.until_us});
    });
  };
  receipts_.VisitShard(first, visit_receipt, last);
  holds_.VisitShard(first, visit_holds, last);
  bans_.Visit(first, last, visit);
  closed_periods_.Visit(first, last, visit);
  anchors_.Visit(first, last, visit);
  const auto visit_books = [&visit](const auto& entry) {
    visit(entry.key.view(), {.kind = SideRecord::Kind::kBooks, .bytes = entry.value.view()});
  };
  books_.VisitShard(first, visit_books, last);
  copy_notes_.VisitShard(first, [&visit](const auto& entry) { visit(entry.key.view(), entry.value.AsRecord()); }, last);
}

Swept SideTable::Sweep(uint64_t hash, const SideHorizon& horizon, size_t most_holds) {
  const int64_t now_us = horizon.now_us;
  Swept swept = {.last_hash = ShardEnd(hash)};
  const auto own_lapse = [now_us](const auto& entry) {
    return now_us < entry.value.until_us ? entry.value.until_us : 0;
  };
  const size_t holds_before = hold_count_;
  const auto holds_lapse = [&](HoldsEntry& entry) -> int64_t {
    if (holds_before - hold_count_ >= most_holds) {
      swept.finished = false;
      return 1;
    }
    ChangeHolds(entry, [now_us](KeyHolds& holds) { holds.DropLapsed(now_us); });
    const KeyHolds& left = *entry.value.holds;
    return left.size() > 0 ? left.next_lapse_us() : 0;
  };
  swept.looked_at = receipts_.Sweep(hash, now_us, LapseReaper(own_lapse));
  swept.looked_at += copy_notes_.Sweep(hash, now_us, LapseReaper(own_lapse));
  swept.looked_at += holds_.Sweep(hash, now_us, LapseReaper(holds_lapse));
  swept.looked_at += holds_before - hold_count_;
  swept.looked_at += bans_.Sweep(hash, now_us, horizon.ban_epoch);
  swept.looked_at += closed_periods_.Sweep(hash, now_us, horizon.retains);
  // Grants are remembered for so long that a look once a day is enough.
  const auto books_lapse = [&](const auto& entry) {
    return horizon.retains_books && horizon.retains_books(entry.key.view()) ? now_us + kGraceUs : 0;
  };
  swept.looked_at += books_.Sweep(hash, now_us, LapseReaper(books_lapse));
  swept.looked_at += anchors_.Sweep(hash, now_us, horizon.retains_schedule);
  return swept;
}

void SideTable::ExpectEarlierLapses() {
  bans_.ExpectEarlierLapses();
  closed_periods_.ExpectEarlierLapses();
  anchors_.table().ExpectEarlierDeaths();
  books_.ExpectEarlierDeaths();
}

}  // namespace hotkv
