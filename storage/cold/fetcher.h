#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "storage/cold/cold_read.h"
#include "storage/cold/cold_rows.h"

namespace hotkv {

// Brings cold keys into memory for those who ask, and reads ranges of rows for them. It hands out its reads and takes
// them back, so it does no I/O and never waits.
class Fetcher {
 public:
  enum class Outcome : uint8_t { kPending, kAtHand, kUnreadable, kDamaged, kNoMemory };

  // While one lives, the key's row does not change, other than by this fetch. Once it is at hand, the key has no row:
  // it is in memory, or is new. It must not outlive the fetcher.
  struct Pin {
    Pin(Fetcher& of, std::string key) : fetcher(of), row_key(std::move(key)) {}
    Pin(const Pin&) = delete;
    Pin& operator=(const Pin&) = delete;
    ~Pin() { fetcher.Unlist(*this); }

    Fetcher& fetcher;
    std::string row_key;
    Outcome outcome = Outcome::kPending;
    std::weak_ptr<Pin> self{};
  };

  // Once it is at hand, the range stays up to date.
  struct View {
    ColdRange range;
    Outcome outcome = Outcome::kPending;
    absl::Status failure{};
  };

  Fetcher(Registry& registry, ColdRows& rows, ChangeLog& changes)
      : registry_(registry), rows_(rows), changes_(changes) {}

  // The key is not in memory.
  std::shared_ptr<const Pin> Fetch(Limiter& limiter, const Key& key);
  std::shared_ptr<const View> Look(LimiterId id, uint64_t first_hash, bool skips_damage = false);
  bool IsPinned(LimiterId id, const Key& key) const;

  // The next read to run, or null. `saved` is the last ticket that the store has.
  std::shared_ptr<ColdRead> NextRead(Ticket saved);
  // Takes in the reads that are done, and shows each to `report`. Without `has_room`, no key comes into memory.
  void TakeReads(Ticket saved, bool has_room, absl::FunctionRef<void(const ColdRead&)> report);

  bool idle() const { return queued_.empty() && running_.empty(); }
  // Keys that have come back into memory.
  uint64_t fetched() const { return fetched_; }

 private:
  struct PendingRead {
    std::shared_ptr<ColdRead> read = std::make_shared<ColdRead>();
    std::vector<std::shared_ptr<Pin>> pins{};
    std::shared_ptr<View> view{};
    // What the store had when the read began.
    Ticket saved = 0;
  };

  void Unlist(const Pin& pin);
  void FinishKeys(const PendingRead& pending, bool has_room);
  void FinishRange(const PendingRead& pending);
  // False if the bytes are damaged.
  bool MoveIn(Limiter& limiter, const Key& key, std::string_view bytes);

  Registry& registry_;
  ColdRows& rows_;
  ChangeLog& changes_;
  // By row key. One that has failed is not listed, so that the next fetch tries again.
  absl::flat_hash_map<std::string_view, Pin*, RowKeyHash> pins_;
  std::deque<PendingRead> queued_;
  std::vector<PendingRead> running_;
  uint64_t fetched_ = 0;
};

}  // namespace hotkv
