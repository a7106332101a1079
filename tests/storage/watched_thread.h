#pragma once

#include <condition_variable>
#include <mutex>
#include <utility>

#include "storage/storage_thread.h"

namespace hotkv {

// A StorageThread whose news a test can wait for.
class WatchedThread {
 public:
  explicit WatchedThread(StorageThread::Opener open, std::optional<std::chrono::microseconds> interval = {})
      : thread_(std::move(open), [this] { Notify(); }, {}, interval) {}

  StorageThread* operator->() { return &thread_; }

  StorageThread::Events Await() {
    std::unique_lock lock(mutex_);
    while (true) {
      StorageThread::Events events = thread_.TakeEvents();
      if (events.loaded || events.failures > 0 || events.saved || events.rested) return events;
      notified_.wait(lock);
    }
  }

 private:
  void Notify() {
    const std::lock_guard lock(mutex_);
    notified_.notify_one();
  }

  std::mutex mutex_;
  std::condition_variable notified_;
  StorageThread thread_;
};

}  // namespace hotkv
