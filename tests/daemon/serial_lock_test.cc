#include "daemon/net/serial_lock.h"

#include <gtest/gtest.h>

#include <thread>

#include "tests/support/process.h"

namespace hotkv::test {
namespace {

TEST(SerialLock, AfterALongTurnAWaiterComesBeforeTheHoldersNextTurn) {
  SerialLock lock;
  for (int round = 0; round < 20; ++round) {
    bool waiter_has_had_it = false;
    lock.lock();
    const std::jthread waiter([&] {
      const std::lock_guard turn(lock);
      waiter_has_had_it = true;
    });
    WaitUntil("the other thread waits", [&] { return lock.has_waiters(); });
    std::this_thread::sleep_for(SerialLock::kLongTurn);
    lock.unlock();

    const std::lock_guard next_turn(lock);
    EXPECT_TRUE(waiter_has_had_it);
  }
}

TEST(SerialLock, ThreadsWithLongAndShortTurnsAllFinish) {
  constexpr int kThreads = 4;
  constexpr int kTurns = 5'000;
  SerialLock lock;
  int turns = 0;
  const auto take_turns = [&] {
    for (int turn = 0; turn < kTurns; ++turn) {
      const std::lock_guard held(lock);
      if (++turns % 50 == 0) std::this_thread::sleep_for(SerialLock::kLongTurn);
    }
  };
  std::vector<std::jthread> threads(kThreads);
  for (std::jthread& thread : threads) thread = std::jthread(take_turns);
  threads.clear();
  EXPECT_EQ(turns, kThreads * kTurns);
}

}  // namespace
}  // namespace hotkv::test
