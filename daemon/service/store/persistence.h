#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/service/clock.h"
#include "daemon/service/health/stats.h"
#include "daemon/service/health/store_health.h"
#include "daemon/service/logs/log.h"
#include "daemon/service/store/group_commit.h"
#include "daemon/service/wait_list.h"
#include "limiter/sweeper.h"
#include "storage/cold/cold_keys.h"
#include "storage/cold/cold_readers.h"
#include "storage/event_rows.h"
#include "storage/rescue.h"
#include "storage/storage_thread.h"
#include "storage/write_behind.h"

namespace hotkv {

// Loads the limiters, and keeps their changes moving to the disk. One thread at a time uses it, and only Close waits.
class Persistence {
 public:
  enum class State : uint8_t { kLoading, kServing, kClosed };

  // `wake` is called from the storage thread, and should lead to a call of Upkeep.
  Persistence(Clock& clock, std::function<void()> wake, const WriteBehindOptions& options = {})
      : clock_(clock), wake_(std::move(wake)), options_(options) {}

  // In any state

  // Call between commands, after each read from a client, so that a long round of the loop delays no batch.
  void Pump(Now now);
  // Call before the loop sleeps: Pump, and a slice each of sweeping and folding. Returns the most milliseconds to
  // sleep.
  uint64_t Upkeep(Now now);
  // Upkeep should come sooner than it said, since somebody waits or a batch is due before then.
  bool NeedsUpkeep() const;
  // Waits for a write under way. Whatever has not been submitted is not saved.
  void Close();

  State state() const { return state_; }
  // The limiters may be read, as they still may once it is closed.
  bool loaded() const { return registry_ != nullptr; }
  const StoreHealth& health() const { return health_; }
  // The disk works, but changes come faster than it takes them, so the next ones should wait.
  bool congested() const { return congested_; }
  uint64_t slowdowns() const { return slowdowns_; }
  // They are woken when the store is loaded, when a batch is saved, and when congestion ends.
  WaitList& waiters() { return waiters_; }
  // These are woken when the cold keys or events that they have asked for are read.
  WaitList& cold_waiters() { return cold_waiters_; }
  bool has_cold_keys() const { return cold_keys_ && cold_keys_->in_use(); }
  // Until the store is loaded, and in front of a cluster, it only sums refusals.
  EventLog& events() { return events_; }
  ColdStats& cold_stats() { return cold_stats_; }
  const ColdStats& cold_stats() const { return cold_stats_; }

  // While loading

  void StartLoading(StorageThread::Opener open, size_t max_memory);
  // Gives the outcome of loading, once, as soon as there is one. If that is OK, it serves from then on.
  std::optional<absl::Status> TakeLoadResult();

  // Once loaded

  Registry& registry() { return *registry_; }
  Operation OperationAt(Now now) { return {now, write_behind_->changes()}; }
  const WriteBehind& write_behind() const { return *write_behind_; }
  ColdKeys& cold_keys() { return *cold_keys_; }
  const ColdKeys& cold_keys() const { return *cold_keys_; }
  Ticket saved_ticket() const { return write_behind_->saved_ticket(); }
  // When a batch was last saved, or else when the store was loaded.
  Now last_save() const { return last_save_; }

  // While serving

  // Has every change so far saved without delay, and returns the ticket that covers them.
  Ticket SaveSoon() {
    group_commit_.Join(write_behind_->open_ticket());
    return write_behind_->open_ticket();
  }
  // The fold is on the disk once write_behind().saved_generation() reaches the result.
  uint64_t RequestFold() { return write_behind_->RequestFold(); }
  // It finds every event so far, unless the disk fails. Events that are not saved are never shown.
  std::shared_ptr<const EventRead> SearchEvents(EventQuery query);
  void Post(StorageThread::Task task) { thread_->Post(std::move(task)); }
  // Why there can be no rescue now. With `moves`, it would be into another directory.
  absl::Status CheckRescue(bool moves) const;
  // Saves the cold keys and all that is in memory into this store, which has no rows, and goes on there. No other
  // rescue is under way. If the cold keys cannot be copied, the log says why, and the old store stays in use.
  void Rescue(StorageThread::Opener open, ColdCopier::OnDamage on_damage);

 private:
  struct PendingRead {
    std::shared_ptr<EventRead> read;
    // It starts once this is saved. Empty once it has.
    std::optional<Ticket> after;
  };

  uint64_t Serve(Now now);
  void DropAbandoned(Now now);
  void ReadEvents(Now now);
  // Returns the microseconds until it is due again.
  int64_t StepColdKeys(Now now);
  void StepEventReads();
  void CountColdRead(const ColdRead& read, Now now);
  // True if it could go on at once.
  bool StepRescue();
  bool CanReplaceStore() const;
  void ReplaceStore(Now now);
  void SubmitIfDue(Now now, bool hurry);
  void ReviewCongestion();

  Clock& clock_;
  std::function<void()> wake_;
  WriteBehindOptions options_;
  State state_ = State::kLoading;
  // By the system's clocks.
  Now loading_began_;

  std::unique_ptr<Registry> registry_;
  Sweeper sweeper_;
  EventLog events_;
  std::vector<PendingRead> event_reads_;
  std::optional<WriteBehind> write_behind_;
  std::optional<ColdKeys> cold_keys_;
  GroupCommit group_commit_;
  StoreHealth health_;
  WaitList waiters_;
  WaitList cold_waiters_;
  ColdStats cold_stats_;
  ThrottledLog cold_log_;
  int64_t next_disk_warning_us_ = 0;
  Now last_save_;
  int64_t next_upkeep_us_ = 0;
  bool storage_rested_ = false;
  bool congested_ = false;
  uint64_t slowdowns_ = 0;

  std::atomic<bool> has_events_ = false;
  std::optional<StorageThread> thread_;
  std::optional<ColdReaders> cold_readers_;
  std::unique_ptr<ColdRescue> rescue_;
};

}  // namespace hotkv
