#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "limiter/base/mutex.h"
#include "storage/recovery.h"
#include "storage/store.h"

namespace hotkv {

// The thread that owns the store. It loads it, and then writes one batch at a time. After a failure it closes the
// store, and keeps opening it and trying the same batch again, with pauses of up to two seconds. Only a store that is
// damaged or gone, which is DataLoss, it gives up together with the batch.
//
// Cold keys have to stay readable meanwhile, so a store that has any is open for reading while it is closed for
// writing. It is never open in both ways at once, which RocksDB does not allow.
//
// Apart from Read, the methods are for one other thread, and none waits for the disk but the destructor.
class StorageThread {
 public:
  enum class Access : uint8_t { kWrite, kRead };
  using Opener = std::function<absl::StatusOr<std::unique_ptr<Store>>(Access)>;
  using Task = std::function<void(Store&)>;

  // What has happened since the last call.
  struct Events {
    // Comes once, first. After an error the thread has ended.
    std::optional<absl::StatusOr<Recovered>> loaded;
    // The latest of `failures` failed attempts.
    absl::Status failure;
    uint64_t failures = 0;
    // The submitted batch is synced, after any failures above.
    bool saved = false;
    // The last batch began `interval` ago, and no other has come since.
    bool rested = false;
    std::vector<Store::Findings> findings;
  };

  // Both functions are called on the new thread; `notify` after each event.
  StorageThread(Opener open, std::function<void()> notify, StartOptions start = {},
                std::optional<std::chrono::microseconds> interval = {});
  StorageThread(const StorageThread&) = delete;
  StorageThread& operator=(const StorageThread&) = delete;
  // Gives up loading or retrying, waits for a write under way, and closes the store.
  ~StorageThread();

  // The store is loaded, and the batch before is saved.
  void Submit(Batch batch);
  Events TakeEvents();
  // While no batch is being tried. Later ones go to this store, which has the same cold rows.
  void Replace(Opener open);
  // Calls `task` on the storage thread, between two batches and with the store open, unless the thread ends first.
  // Batches wait for it, so it has to be brief. It must not keep the store, which is closed after any failed write.
  void Post(Task task);
  // For any thread, once the store is loaded. `read` gets a store with every cold row that is saved, or why there is
  // none.
  void Read(absl::FunctionRef<void(const absl::StatusOr<Store*>&)> read);

 private:
  // The storage thread counts as a reader all the time, since no other thread changes what `reading_` guards.
  void Run() ABSL_SHARED_LOCKS_REQUIRED(reading_);
  // Calls `change` while nobody reads.
  void WithoutReaders(absl::FunctionRef<void()> change);
  // Closes whatever is open, and opens the store for writing, or else for reading.
  absl::Status Reopen() ABSL_SHARED_LOCKS_REQUIRED(reading_);
  void CloseAfterFailure(const absl::Status& failure) ABSL_SHARED_LOCKS_REQUIRED(reading_);
  bool Load() ABSL_SHARED_LOCKS_REQUIRED(reading_);
  // Runs tasks while it waits, and reports when it has rested.
  std::optional<Batch> AwaitBatch() ABSL_SHARED_LOCKS_REQUIRED(reading_);
  absl::Status TryToWrite(const Batch& batch) ABSL_SHARED_LOCKS_REQUIRED(reading_);
  // False if the thread is to end.
  bool Save(const Batch& batch) ABSL_SHARED_LOCKS_REQUIRED(reading_);
  void Report(const std::function<void(Events&)>& add);

  std::function<void()> notify_;
  StartOptions start_;
  std::optional<std::chrono::microseconds> interval_;
  std::optional<std::chrono::steady_clock::time_point> rested_at_;
  Opener open_;
  std::atomic<bool> has_cold_rows_ = false;

  std::unique_ptr<Store> store_ ABSL_GUARDED_BY(reading_);
  absl::StatusOr<std::unique_ptr<Store>> stand_in_ ABSL_GUARDED_BY(reading_) =
      absl::UnavailableError("the store is closed");
  // Keeps new readers out while the storage thread waits for those under way.
  Mutex turnstile_;
  SharedMutex reading_;

  Mutex mutex_;
  std::condition_variable wake_;
  Opener replacement_ ABSL_GUARDED_BY(mutex_);
  std::optional<Batch> submitted_ ABSL_GUARDED_BY(mutex_);
  std::vector<Task> tasks_ ABSL_GUARDED_BY(mutex_);
  Events events_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> stopping_ = false;

  std::thread thread_;
};

}  // namespace hotkv
