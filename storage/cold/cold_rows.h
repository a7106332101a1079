#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/cold/cold_range.h"
#include "limiter/registry.h"
#include "storage/cold/row_changes.h"
#include "storage/store.h"

namespace hotkv {

// Changes the cold rows, and keeps their counts. It remembers each change until the store has it, so the store's rows
// with these changes on top are always the present ones.
class ColdRows {
 public:
  // A row takes the store up to 3 us, and a batch must not hold up its sync for long. So one with this many is due.
  static constexpr size_t kRowsPerBatch = 6000;

  // `change` is 1 for a row that comes, and -1 for one that goes.
  using Follower = std::function<void(LimiterId id, const Key& key, std::string_view bytes, int64_t change)>;
  using Announcer = std::function<void(LimiterId id, uint64_t hash)>;

  // What another store has of the present rows, once these changes are on top.
  struct Copy {
    RowChanges unwritten{};
    std::map<LimiterId, ColdCounts> counts{};
  };

  static void AddTo(Batch& batch, const RowChanges& changes);
  static void CountContents(ColdCounts& counts, const Limiter& limiter, std::string_view bytes, int64_t change);
  // Returns the row's size.
  static int64_t CountSize(ColdCounts& counts, const Key& key, std::string_view bytes, int64_t change);

  explicit ColdRows(Registry& registry);

  // The key has no row. Nothing in this one runs out before `first_death_us`.
  void Add(const Limiter& limiter, const Key& key, const ColdRow& row, int64_t first_death_us);
  // The key's row has these bytes. Its limiter may have been dropped.
  void Remove(LimiterId id, const Key& key, std::string_view bytes);
  // Has that limiter's counts written with the next batch, if it has any.
  void TouchCounts(LimiterId id);

  // Null if the store has the row as it is now. Empty if it has been removed.
  const std::string* FindUnsaved(const std::string& row_key) const;
  // Takes a range as it was read from the store, and keeps it up to date for as long as it lives. No change may have
  // been forgotten since the read began.
  void Watch(const std::shared_ptr<ColdRange>& range);

  // Puts the changes since the last call into the batch that journals them.
  void Seal(Ticket ticket, Batch& batch);
  void ForgetUpTo(Ticket saved);
  // It hears of every change.
  void set_follower(Follower follower) { follower_ = std::move(follower); }
  // It hears of each row that comes, and again of each that a scan of the store may miss from now on.
  void set_announcer(Announcer announcer) { announcer_ = std::move(announcer); }
  void AnnounceUnsaved() const;
  // Goes on in the store that has this copy. Until the next batch is saved, rows may be read from either store.
  void StartOver(Copy copy);

  // The changes that wait for a batch.
  size_t open_count() const { return open_.size(); }
  bool has_open_changes() const { return !open_.empty() || !touched_.empty(); }
  // Of all limiters.
  int64_t count() const { return count_; }
  int64_t bytes() const { return bytes_; }

 private:
  struct Sealed {
    Ticket ticket;
    RowChanges changes;
  };

  // `change` is 1 or -1.
  void Count(LimiterId id, const Key& key, std::string_view bytes, int64_t change);
  void Set(LimiterId id, const Key& key, std::string bytes);

  Registry& registry_;
  RowChanges open_;
  // Oldest first.
  std::deque<Sealed> sealed_;
  std::set<LimiterId> touched_;
  std::vector<std::weak_ptr<ColdRange>> watched_;
  Follower follower_;
  Announcer announcer_;
  int64_t count_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace hotkv
