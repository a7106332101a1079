#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "limiter/base/mutex.h"
#include "storage/cold/cold_read.h"
#include "storage/storage_thread.h"

namespace hotkv {

// The threads that read cold rows and events. One is started only when a read finds the others busy. Its destruction
// waits for the reads under way, and drops the others.
class ColdReaders {
 public:
  // Enough to keep a disk busy that the page cache does not cover.
  static constexpr size_t kMostThreads = 8;

  // The storage thread outlives this. `notify` is called on a reader's thread, after each read.
  ColdReaders(StorageThread& storage, std::function<void()> notify) : storage_(storage), notify_(std::move(notify)) {}
  ~ColdReaders() {
    for (std::jthread& thread : threads_) thread.request_stop();
  }

  // A ColdRead or an EventRead.
  void Submit(auto read) {
    Enqueue([read = std::move(read)](const absl::StatusOr<Store*>& store) { read->Run(store); });
  }

 private:
  using Read = std::function<void(const absl::StatusOr<Store*>&)>;

  void Enqueue(Read read);
  void Run(const std::stop_token& stop);

  StorageThread& storage_;
  std::function<void()> notify_;
  Mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Read> queue_ ABSL_GUARDED_BY(mutex_);
  size_t idle_ ABSL_GUARDED_BY(mutex_) = 0;
  // Last, so that they end before the rest is destroyed.
  std::vector<std::jthread> threads_;
};

}  // namespace hotkv
