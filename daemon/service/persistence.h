#pragma once

#include <absl/status/status.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/service/clock.h"
#include "daemon/service/log.h"
#include "limiter/sweeper.h"
#include "storage/storage_thread.h"
#include "storage/write_behind.h"

namespace hotkv {

// Waits for a ticket, or for a fold.
class SaveWatcher {
 public:
  // Some batch has been saved. It must not destroy a watcher.
  virtual void OnBatchSaved() = 0;

 protected:
  ~SaveWatcher() = default;
};

// The limiters in memory, and their way to the disk. It belongs to the loop's thread, and only Close waits.
class Persistence {
 public:
  // A write that takes this long counts as failing.
  static constexpr int64_t kStallUs = 3'000'000;

  // Starts to load the store. `wake` is called from the storage thread, and should lead to a call of Upkeep.
  Persistence(Clock& clock, StorageThread::Opener open, std::function<void()> wake,
              const WriteBehindOptions& options = {});

  // Gives the outcome of loading, once, as soon as there is one. Until that has been OK, only this and Close work.
  std::optional<absl::Status> TakeLoadResult();
  bool loaded() const { return write_behind_.has_value(); }
  // Waits for a write under way. Whatever has not been submitted is not saved.
  void Close() { thread_.reset(); }

  Registry& registry() { return *registry_; }
  Turn TurnAt(Now now) { return {now, write_behind_->changes()}; }

  // Call between commands, after each read from a client, so that a long round of the loop delays no batch.
  void Pump(Now now);
  // Call before the loop sleeps: Pump, and a slice each of sweeping and folding. Returns the most milliseconds to
  // sleep.
  uint64_t Upkeep(Now now);

  // Has every change so far saved without delay, and returns the ticket that covers them.
  Ticket SaveSoon() {
    more_may_join_ = true;
    return wanted_ticket_ = write_behind_->open_ticket();
  }
  Ticket saved_ticket() const { return write_behind_->saved_ticket(); }
  // The watcher is called once. One that goes away before then has to call Unwatch.
  void Watch(SaveWatcher& watcher) { watchers_.push_back(&watcher); }
  void Unwatch(SaveWatcher& watcher) { std::erase(watchers_, &watcher); }

  // The fold is on the disk once write_behind().saved_generation() reaches the result.
  uint64_t RequestFold() { return write_behind_->RequestFold(); }
  void Post(StorageThread::Task task) { thread_->Post(std::move(task)); }

  // Why changes are not being saved; empty if they are.
  const std::string& trouble() const { return trouble_; }
  const WriteBehind& write_behind() const { return *write_behind_; }
  uint64_t write_failures() const { return write_failures_; }
  // When a batch was last saved, or else when the store was loaded.
  Now last_save() const { return last_save_; }

 private:
  void ReadNews(Now now);
  void SubmitIfDue(Now now, bool hurry);
  void ReviewHealth(Now now);

  Clock& clock_;
  WriteBehindOptions options_;
  std::unique_ptr<Registry> registry_;
  std::optional<WriteBehind> write_behind_;
  Sweeper sweeper_;
  Ticket wanted_ticket_ = 0;
  // Since the last Upkeep, someone began to wait, or got a reply and may soon wait again.
  bool more_may_join_ = false;
  int rounds_gathered_ = 0;
  std::vector<SaveWatcher*> watchers_;

  // Of the batch that is out.
  std::optional<int64_t> submitted_us_;
  absl::Status failure_;
  uint64_t write_failures_ = 0;
  Now last_save_;
  std::string trouble_;
  ThrottledLog trouble_log_;
  ThrottledLog recovery_log_;

  std::atomic<bool> has_news_ = false;
  std::optional<StorageThread> thread_;
};

}  // namespace hotkv
