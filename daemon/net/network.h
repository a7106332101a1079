#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <vector>

#include "daemon/net/io_thread.h"
#include "daemon/net/network_usage.h"

namespace hotkv {

// All connections of clients, whether the main loop serves them itself or hands them to I/O threads.
//
// With threads, the main loop holds the serial lock whenever it is awake, and the others take it to call a protocol. So
// all but this folder is written as for one thread. The methods are for the main loop, and the const ones for whoever
// holds the lock.
class Network {
 public:
  Network(Loop& loop, std::function<void(const std::string&)> warn)
      : loop_(loop), warn_(std::move(warn)), hubs_(loop, warn_) {}
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network() { FinishThreads(/*flushes_all=*/false); }

  // Comes first, or not at all. `needs_main_loop` is as in IoThread::Serial.
  void StartThreads(size_t count, std::function<bool()> needs_main_loop);
  // Where to listen.
  Hub& hub(Way way) { return hubs_[way]; }
  // Serves a connection that was accepted elsewhere.
  void Adopt(Way way, Hub::Accepted accepted);
  void SetLimits(Way way, Hub::Limits limits);

  // Before the main loop sleeps. True if work is left.
  bool RunDeferred() { return hubs_.RunDeferred(); }
  bool has_deferred() const { return hubs_.has_deferred(); }

  void StopListening();
  // As Hub::Drain. With threads, it is true only at a later call.
  bool Drain(bool insists);
  // These two are for after the loop has ended. The first returns once nothing is deferred on any thread.
  void Settle();
  void CloseAll(bool flushes_all);

  NetworkUsage UsageOf(Way way) const;
  // Of all ways, for each thread that serves clients.
  std::vector<size_t> CountConnections() const;
  // The time under the lock, or without threads the main loop's time on a core.
  std::chrono::nanoseconds SerialTime() const;

 private:
  void FinishThreads(bool flushes_all);

  Loop& loop_;
  std::function<void(const std::string&)> warn_;
  Hubs hubs_;
  std::unique_ptr<IoThread::Serial> serial_;
  std::vector<std::unique_ptr<IoThread>> threads_;
  // One for each thread.
  std::vector<std::atomic<bool>> drained_;
};

}  // namespace hotkv
