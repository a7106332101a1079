#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "limiter/events/event_log.h"
#include "limiter/registry.h"
#include "storage/cold/cold_rows.h"
#include "storage/fold.h"
#include "storage/layout.h"
#include "storage/walk.h"

namespace hotkv {

struct WriteBehindOptions {
  // A quarter of the 100 ms that a crash may forget; the rest is for the batch before, and for this one's own sync.
  int64_t interval_us = 25'000;
  // A sync writes a whole page of the disk, however little it has. So changes that take less than this wait longer.
  // That leaves 35 ms for their sync, and the batch before has long been written.
  size_t quiet_bytes = size_t{16} << 10;
  int64_t quiet_interval_us = 65'000;
  int64_t clock_interval_us = 1'000'000;
  size_t segment_bytes = size_t{128} << 10;
  size_t max_backlog_bytes = size_t{64} << 20;
  // A fold starts when the journal passes both this size and that of the pages...
  size_t fold_journal_bytes = size_t{40} << 20;
  // ...or when it would free a quarter of what is stored, and this time has passed, plus a time per byte of memory: six
  // minutes for a million keys. A fold that would free less waits a hundred times as long.
  int64_t fold_age_us = 10'000'000;
  int64_t fold_age_us_per_byte = 7;
  size_t fold_slice_bytes = size_t{256} << 10;
  // Pages share a batch with the journal, and must not hold up its sync for long. They may take this much, or as
  // much as the journal does, so that a fold keeps up with any traffic.
  size_t fold_batch_bytes = size_t{2} << 20;
};

// Turns a registry's changes into an ordered stream of batches. After any of them the store holds the registry as it
// once was between two commands. It belongs to the thread that owns the registry, does no I/O, and never waits.
//
// If the store falls too far behind, the backlog is sealed and later changes are only kept in the registry. Once writes
// succeed again, a fold saves everything, and the store moves from the state before the gap to the present in one
// batch.
class WriteBehind {
 public:
  WriteBehind(Registry& registry, const Manifest& manifest, Now now, const WriteBehindOptions& options = {});

  ChangeLog& changes() { return changes_; }
  // From now on events are saved with the changes that cause them. The log has started from this store's index.
  void RecordEvents(EventLog& events);
  ColdRows& cold_rows() { return cold_rows_; }

  // Call between commands, often enough to bound the backlog: after each read from a client.
  void Collect(Now now);
  // Does under a millisecond of folding, if any is due. True if it could go on at once.
  bool StepFold(Now now);
  // The batch to write now, if one is due and none is out. It has to be retried until it succeeds, and then OnSaved
  // called. With `hurry`, someone waits for the open ticket.
  std::optional<Batch> NextBatch(Now now, bool hurry);
  void OnSaved();
  // The steady time at which the next batch is due, if nobody is in a hurry.
  int64_t DueAtUs() const;
  bool has_open_changes() const {
    return !changes_.empty() || open_.bytes() > 0 || cold_rows_.has_open_changes() || has_open_events();
  }

  // For a store that has only a copy of the cold rows, in place of the one so far. A batch that was out is forgotten,
  // and everything in memory is saved anew, as after an overflow.
  void StartOver(Now now, ColdRows::Copy cold = {});
  // Starts a fold at the next step, after the one that may be running. Returns the generation that it will write.
  uint64_t RequestFold();

  // Covers every change made so far.
  Ticket open_ticket() const { return open_ticket_; }
  Ticket saved_ticket() const { return saved_.ticket; }
  // Covers every event so far.
  Ticket events_ticket() const { return has_open_events() ? open_ticket_ : events_ticket_; }
  uint64_t saved_generation() const { return saved_.generation; }
  // The backlog overflowed, and the store has not yet caught up.
  bool behind() const { return phase_ != Phase::kFollowing || saved_.ticket < caught_up_ticket_; }
  // Changes come faster than the store takes them. Whoever holds them back now prevents an overflow.
  bool congested() const { return open_.bytes() >= options_.max_backlog_bytes / 8; }
  bool has_batch_out() const { return out_.has_value(); }
  bool folding() const { return fold_.has_value(); }
  int64_t OldestUnsavedAgeUs(Now now) const;
  size_t backlog_bytes() const;
  uint64_t journal_bytes() const { return manifest_.journal_end - manifest_.journal_begin; }
  // Since the store was made.
  uint64_t journalled_bytes() const { return manifest_.journal_end; }
  uint64_t overflows() const { return overflows_; }

 private:
  enum class Phase : uint8_t { kFollowing, kOverflowed, kCatchingUp };

  // What is true once a batch is saved.
  struct Progress {
    Ticket ticket = 0;
    uint64_t generation = 0;
    std::optional<int64_t> oldest_change_us;
    size_t bytes = 0;
  };
  struct Sealed {
    Batch batch;
    Progress progress;
  };

  bool has_open_events() const { return changes_.events() != nullptr && changes_.events()->has_changes(); }
  bool HasRoomForPages() const;
  void CutSegment();
  Sealed Seal(Now now);
  void Overflow(Now now);
  bool IsFoldDue(Now now);
  void FinishFold(Now now);

  Registry& registry_;
  WriteBehindOptions options_;
  Manifest manifest_;
  ChangeLog changes_{ChangeLog::Style::kCompact};
  ColdRows cold_rows_{registry_};
  Phase phase_ = Phase::kFollowing;
  // Of the open segment's first byte.
  uint64_t position_;

  // As of the last batch that had any.
  EventIndex sealed_events_;
  Ticket events_ticket_ = 0;

  Batch open_;
  Ticket open_ticket_ = 1;
  std::optional<int64_t> oldest_open_change_us_;
  int64_t last_seal_us_;
  // The backlog, sealed when it overflowed. It goes out next.
  std::optional<Sealed> before_gap_;
  std::optional<Progress> out_;
  Progress saved_;
  Ticket caught_up_ticket_ = 0;
  uint64_t overflows_ = 0;
  bool store_is_new_ = false;

  std::optional<Fold> fold_;
  Walk walk_;
  size_t open_page_bytes_ = 0;
  uint64_t wanted_generation_ = 0;
  int64_t folded_at_us_;
  int64_t fold_considered_at_us_ = folded_at_us_;
};

}  // namespace hotkv
