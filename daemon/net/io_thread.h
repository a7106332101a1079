#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "daemon/net/hub.h"
#include "daemon/net/loop.h"
#include "daemon/net/serial_lock.h"

namespace hotkv {

class Serialized;

// The ways in. Each has hubs of its own, so that its clients cannot take another's places or memory.
enum class Way : uint8_t { kResp, kHttp, kGrpc };
inline constexpr std::array kWays = {Way::kResp, Way::kHttp, Way::kGrpc};

// One loop's hubs.
class Hubs {
 public:
  Hubs(Loop& loop, const std::function<void(const std::string&)>& warn)
      : hubs_{{{loop, warn}, {loop, warn}, {loop, warn}}} {}

  Hub& operator[](Way way) { return hubs_.at(static_cast<size_t>(way)); }
  const Hub& operator[](Way way) const { return hubs_.at(static_cast<size_t>(way)); }

  // As a Hub's, for each.
  bool RunDeferred();
  bool has_deferred() const;
  bool Drain(bool insists);
  // RESP clients always get the time to take their replies, and the others only with `flushes_all`.
  void CloseAll(bool flushes_all);

 private:
  std::array<Hub, kWays.size()> hubs_;
};

// A loop on a thread of its own, which serves the connections that it is given.
class IoThread {
 public:
  // What all I/O threads share.
  struct Serial {
    Loop& main_loop;
    std::function<void(const std::string&)> warn ABSL_GUARDED_BY(lock);
    // A request has left something for the main loop to do soon.
    std::function<bool()> needs_main_loop ABSL_GUARDED_BY(lock);
    SerialLock lock{};
  };

  explicit IoThread(Serial& serial);
  IoThread(const IoThread&) = delete;
  IoThread& operator=(const IoThread&) = delete;

  // For other threads

  // Tasks run on this thread, in order, without the lock.
  void Post(std::function<void()> task);
  // For the main loop.
  void Adopt(Way way, Hub::Accepted accepted);
  // As Hubs::CloseAll, after which the thread ends.
  void Finish(bool flushes_all);
  // Comes after Finish and before its destruction, without the lock.
  void Join() { thread_.join(); }
  // Also those that it has not taken up yet.
  size_t CountConnections(Way way) const;
  // Their counts are for any thread, and the rest only for tasks.
  Hubs& hubs() { return hubs_; }

  // For a task

  // Everything that is due now. True if more has come up.
  bool RunDeferred();

  // For Serialized

  SerialLock& serial_lock() ABSL_LOCK_RETURNED(serial_.lock) { return serial_.lock; }
  void BeforeUnlock() ABSL_EXCLUSIVE_LOCKS_REQUIRED(serial_.lock) {
    wakes_main_loop_ = wakes_main_loop_ || serial_.needs_main_loop();
  }
  // Any thread may list one, which then gets a call of Deliver.
  void List(Serialized& woken);
  void Unlist(const Serialized& woken);

 private:
  void Run();
  uint64_t BeforeSleep();

  Serial& serial_;
  Loop loop_;
  Mutex mutex_;
  std::vector<std::function<void()>> tasks_ ABSL_GUARDED_BY(mutex_);
  std::vector<Serialized*> woken_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_tasks_ = false;
  std::atomic<bool> has_woken_ = false;
  Hubs hubs_;
  std::array<Count, kWays.size()> adopted_{};

  bool wakes_main_loop_ = false;
  bool flushes_all_ = false;
  std::thread thread_;
};

}  // namespace hotkv
