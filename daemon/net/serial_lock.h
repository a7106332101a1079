#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

namespace hotkv {

// Makes one serial place of all that several loops share. It counts how long it is held.
class SerialLock {
 public:
  // NOLINTBEGIN(readability-identifier-naming): std::lock_guard needs these names.
  void lock() {
    if (!mutex_.try_lock()) Wait();
    taken_at_ = std::chrono::steady_clock::now();
  }
  void unlock() {
    busy_ += std::chrono::steady_clock::now() - taken_at_;
    mutex_.unlock();
  }
  // NOLINTEND(readability-identifier-naming)

  // For a holder that wants it back at once, and would otherwise get it before any waiter has woken. If there are
  // waiters, they get as long as it has had.
  void UnlockAndYield();
  // For the holder.
  std::chrono::nanoseconds busy() const { return busy_; }

 private:
  void Wait();

  std::mutex mutex_;
  std::atomic<int> waiters_ = 0;
  std::chrono::steady_clock::time_point taken_at_;
  std::chrono::nanoseconds busy_{};
};

}  // namespace hotkv
