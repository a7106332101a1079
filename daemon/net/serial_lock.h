#pragma once

#include <absl/cleanup/cleanup.h>

#include <atomic>
#include <chrono>
#include <thread>

#include "limiter/base/invariant.h"
#include "limiter/base/mutex.h"

namespace hotkv {

// Makes one serial place of all that several loops share. It counts how long it is held.
//
// After a short turn it goes to whoever comes first, which saves waking a thread. After a long one it is reserved for
// those who already wait, or a thread with a deep pipeline could take it again and again before they have woken.
class ABSL_LOCKABLE SerialLock {
 public:
  static constexpr std::chrono::microseconds kLongTurn{200};

  // NOLINTBEGIN(readability-identifier-naming): std::unique_lock needs these names.
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() {
    if (!TryLock()) Wait();
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    taken_at_ = std::chrono::steady_clock::now();
  }
  void unlock() ABSL_UNLOCK_FUNCTION() {
    const auto held = std::chrono::steady_clock::now() - taken_at_;
    busy_ += held;
    if (held >= kLongTurn && has_waiters()) reserved_ = true;
    holder_.store({}, std::memory_order_relaxed);
    mutex_.unlock();
  }
  // NOLINTEND(readability-identifier-naming)

  // For the main loop, which took it too far away for the compiler to see.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() { HOTKV_ASSERT(holder_ == std::this_thread::get_id()); }
  void RunUnlocked(auto work) ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    unlock();
    const absl::Cleanup relock = [this]() ABSL_NO_THREAD_SAFETY_ANALYSIS { lock(); };
    work();
  }
  // If there are waiters, they get as long as the holder has had.
  void Yield() ABSL_EXCLUSIVE_LOCKS_REQUIRED(this);
  std::chrono::nanoseconds busy() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(this) { return busy_; }
  bool has_waiters() const { return waiters_ > 0; }

 private:
  bool TryLock() { return !reserved_ && mutex_.try_lock(); }
  void Wait();

  std::mutex mutex_;
  std::atomic<std::thread::id> holder_;
  std::atomic<int> waiters_ = 0;
  std::atomic<bool> reserved_ = false;
  std::chrono::steady_clock::time_point taken_at_;
  std::chrono::nanoseconds busy_{};
};

}  // namespace hotkv
