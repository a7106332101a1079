#include "daemon/net/serial_lock.h"

namespace hotkv {

void SerialLock::Wait() {
  // Most holders are done sooner than a thread could go to sleep and be woken.
  constexpr std::chrono::microseconds kSpin(3);
  const auto until = std::chrono::steady_clock::now() + kSpin;
  while (std::chrono::steady_clock::now() < until) {
    if (TryLock()) return;
  }
  reserved_.wait(true);
  ++waiters_;
  mutex_.lock();
  --waiters_;
  if (reserved_.exchange(false)) reserved_.notify_all();
}

void SerialLock::Yield() {
  const auto held = std::chrono::steady_clock::now() - taken_at_;
  RunUnlocked([&] {
    if (has_waiters()) std::this_thread::sleep_for(held);
  });
}

}  // namespace hotkv
