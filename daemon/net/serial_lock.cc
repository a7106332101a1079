#include "daemon/net/serial_lock.h"

#include <thread>

namespace hotkv {

void SerialLock::Wait() {
  // Most holders are done sooner than a thread could go to sleep and be woken.
  constexpr std::chrono::microseconds kSpin(3);
  const auto until = std::chrono::steady_clock::now() + kSpin;
  while (std::chrono::steady_clock::now() < until) {
    if (mutex_.try_lock()) return;
  }
  ++waiters_;
  mutex_.lock();
  --waiters_;
}

void SerialLock::UnlockAndYield() {
  const auto held = std::chrono::steady_clock::now() - taken_at_;
  unlock();
  if (waiters_ > 0) std::this_thread::sleep_for(held);
}

}  // namespace hotkv
