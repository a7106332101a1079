#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "limiter/keys/hash_table.h"
#include "limiter/side/side_record.h"

namespace hotkv {

class KeyHolds;

// A limiter's receipts and holds. They are hashed as its keys are, so one range of hashes makes one page of all three.
// What has lapsed stays, and is counted, until it is looked at or swept.
class SideTable {
 public:
  static constexpr int64_t kMaxHoldsPerKey = 100'000;

  struct Receipt {
    int64_t units = 0;
    int64_t until_us = 0;
    int64_t turn_us = 0;
  };

  SideTable(uint64_t seed, MemoryMeter& memory);
  SideTable(const SideTable&) = delete;
  SideTable& operator=(const SideTable&) = delete;
  ~SideTable();

  // Null unless there is one that has not lapsed.
  const Receipt* FindReceipt(const IdHash& id, int64_t now_us);
  Held HeldBy(const Key& key, int64_t now_us);
  // The units of a live hold.
  std::optional<int64_t> FindHold(const Key& key, const IdHash& id, int64_t now_us);
  // Empty if the key has no holds. It may lie in the past.
  std::optional<int64_t> NextLapseUs(const Key& key);
  void PrefetchReceipt(uint64_t hash, int stage) const {
    if (stage == 0) receipts_.PrefetchIndex(hash);
    if (stage == 1) receipts_.PrefetchEntry(hash);
  }

  void Apply(const Key& key, const SideRecord& record);

  // Where a range that starts at `first` should end, so that it is quick to visit.
  uint64_t RangeEnd(uint64_t first) const;
  // `last` is at most RangeEnd(first).
  using Visitor = std::function<void(std::string_view key, const SideRecord& record)>;
  void Visit(uint64_t first, uint64_t last, const Visitor& visit) const;

  // Frees what has lapsed in the shards that hold `hash`. It stops after `most_holds`, and is then not finished.
  Swept Sweep(uint64_t hash, int64_t now_us, size_t most_holds);

  size_t receipt_count() const { return receipts_.size(); }
  size_t hold_count() const { return hold_count_; }
  bool empty() const { return receipts_.size() == 0 && hold_count_ == 0; }

 private:
  struct OwnedHolds {
    std::unique_ptr<KeyHolds> holds;

    size_t heap_bytes() const;
  };
  using HoldsEntry = HashTable<OwnedHolds>::Entry;

  // Keeps the counts right. The entry is the caller's to erase, if it is left without a hold.
  template <typename Change>
  void ChangeHolds(HoldsEntry& entry, Change change);
  // Null if the key has no live hold.
  const KeyHolds* LiveHoldsOf(const Key& key, int64_t now_us);

  HashTable<Receipt, IdHash> receipts_;
  HashTable<OwnedHolds> holds_;
  size_t hold_count_ = 0;
  MemoryMeter& memory_;
};

}  // namespace hotkv
