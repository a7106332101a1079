#pragma once

#include <memory>
#include <optional>

#include "limiter/keys/hash_table.h"
#include "limiter/side/bans.h"
#include "limiter/side/closed_periods.h"
#include "limiter/side/side_record.h"
#include "limiter/subscriptions/anchors.h"
#include "limiter/subscriptions/books.h"

namespace hotkv {

class KeyHolds;

// What decides whether a side record has lapsed. The default is the end of time, when all have.
struct SideHorizon {
  int64_t now_us = kMaxInteger;
  int64_t ban_epoch = 0;
  // Is shown what a key has under the number of a period.
  std::function<bool(std::string_view key, const ClosedPeriods::Usage& usage)> retains{};
  // Are shown the keys with a schedule but no anchor, and those with books.
  std::function<bool(std::string_view key)> retains_schedule{};
  std::function<bool(std::string_view key)> retains_books{};
};

// A limiter's receipts, holds, bans, closed periods, schedules, books and notes of copies. They are hashed as its keys
// are, so one range of hashes makes one page of them all. What has lapsed stays, and is counted, until it is looked at
// or swept.
class SideTable {
 public:
  static constexpr int64_t kMaxHoldsPerKey = 100'000;

  struct Receipt {
    int64_t units = 0;
    int64_t until_us = 0;
    int64_t turn_us = 0;
  };

  struct CopyNotes {
    int64_t until_us = 0;
    StoredBooks bytes;

    size_t heap_bytes() const { return bytes.heap_bytes(); }
    SideRecord AsRecord() const {
      return {.kind = SideRecord::Kind::kCopyNotes, .until_us = until_us, .bytes = bytes.view()};
    }
  };

  SideTable(uint64_t seed, MemoryMeter& memory);
  SideTable(const SideTable&) = delete;
  SideTable& operator=(const SideTable&) = delete;
  ~SideTable();

  // Null unless there is one that has not lapsed.
  const Receipt* FindReceipt(const IdHash& id, int64_t now_us);
  [[gnu::noinline]] Held HeldBy(const Key& key, int64_t now_us);
  // The units of a live hold.
  std::optional<int64_t> FindHold(const Key& key, const IdHash& id, int64_t now_us);
  // Empty if the key has no holds. It may lie in the past.
  std::optional<int64_t> NextLapseUs(const Key& key);
  // The index, the entry, and what that points to.
  static constexpr int kPrefetchStages = 3;
  void PrefetchHolds(uint64_t key_hash, int stage) const;
  void PrefetchReceipt(uint64_t hash, int stage) const {
    if (stage == 0) receipts_.PrefetchIndex(hash);
    if (stage == 1) receipts_.PrefetchEntry(hash);
  }

  void PrefetchBooks(uint64_t key_hash, int stage) const;
  // Empty if the key has none. They last until the key's next change.
  std::string_view BooksOf(const Key& key) {
    const auto* entry = books_.Find(key);
    return entry != nullptr ? entry->value.view() : std::string_view();
  }

  void Apply(const Key& key, const SideRecord& record);

  // Where a range that starts at `first` should end, so that it is quick to visit.
  uint64_t RangeEnd(uint64_t first) const;
  // `last` is at most RangeEnd(first).
  void Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const;

  // Frees what has lapsed in the shards that hold `hash`. It stops after `most_holds`, and is then not finished.
  Swept Sweep(uint64_t hash, const SideHorizon& horizon, size_t most_holds);
  // For when the horizon has moved by more than its time.
  void ExpectEarlierLapses();

  Bans& bans() { return bans_; }
  ClosedPeriods& closed_periods() { return closed_periods_; }
  const ClosedPeriods& closed_periods() const { return closed_periods_; }
  Anchors& anchors() { return anchors_; }
  const Anchors& anchors() const { return anchors_; }
  HashTable<StoredBooks>& books() { return books_; }
  const HashTable<StoredBooks>& books() const { return books_; }
  HashTable<CopyNotes>& copy_notes() { return copy_notes_; }

  bool has_subscriptions() const { return anchors_.table().size() + books_.size() > 0; }
  size_t receipt_count() const { return receipts_.size(); }
  size_t hold_count() const { return hold_count_; }
  size_t size() const {
    return receipts_.size() + hold_count_ + bans_.table().size() + closed_periods_.size() + anchors_.table().size() +
           books_.size() + copy_notes_.size();
  }
  bool empty() const { return size() == 0; }

 private:
  struct OwnedHolds {
    std::unique_ptr<KeyHolds> holds;

    size_t heap_bytes() const;
  };
  using HoldsEntry = HashTable<OwnedHolds>::Entry;

  // Keeps the counts right. The entry is the caller's to erase, if it is left without a hold.
  template <typename Change>
  void ChangeHolds(HoldsEntry& entry, Change change);
  void ApplyToHolds(const Key& key, const SideRecord& record);
  void ApplyToBooks(const Key& key, const SideRecord& record);
  void ApplyToCopyNotes(const Key& key, const SideRecord& record);
  uint64_t ShardEnd(uint64_t hash) const;
  // Null if the key has no live hold.
  const KeyHolds* LiveHoldsOf(const Key& key, int64_t now_us);

  HashTable<Receipt, IdHash> receipts_;
  HashTable<OwnedHolds> holds_;
  size_t hold_count_ = 0;
  Bans bans_;
  ClosedPeriods closed_periods_;
  Anchors anchors_;
  HashTable<StoredBooks> books_;
  HashTable<CopyNotes> copy_notes_;
  MemoryMeter& memory_;
};

}  // namespace hotkv
