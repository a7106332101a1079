#pragma once

#include <atomic>
#include <chrono>
#include <mutex>

namespace hotkv {

// Makes one serial place of all that several loops share. It counts how long it is held.
//
// After a short turn it goes to whoever comes first, which saves waking a thread. After a long one it is reserved for
// those who already wait, or a thread with a deep pipeline could take it again and again before they have woken.
class SerialLock {
 public:
  static constexpr std::chrono::microseconds kLongTurn{200};

  // NOLINTBEGIN(readability-identifier-naming): std::lock_guard needs these names.
  void lock() {
    if (!TryLock()) Wait();
    taken_at_ = std::chrono::steady_clock::now();
  }
  void unlock() {
    const auto held = std::chrono::steady_clock::now() - taken_at_;
    busy_ += held;
    if (held >= kLongTurn && has_waiters()) reserved_ = true;
    mutex_.unlock();
  }
  // NOLINTEND(readability-identifier-naming)

  // For a holder that wants it back at once. If there are waiters, they get as long as it has had.
  void UnlockAndYield();
  // For the holder.
  std::chrono::nanoseconds busy() const { return busy_; }
  bool has_waiters() const { return waiters_ > 0; }

 private:
  bool TryLock() { return !reserved_ && mutex_.try_lock(); }
  void Wait();

  std::mutex mutex_;
  std::atomic<int> waiters_ = 0;
  std::atomic<bool> reserved_ = false;
  std::chrono::steady_clock::time_point taken_at_;
  std::chrono::nanoseconds busy_{};
};

}  // namespace hotkv
