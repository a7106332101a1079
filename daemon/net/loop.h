#pragma once

#include <cstdint>
#include <functional>
#include <memory>

struct uv_loop_s;  // NOLINT(readability-identifier-naming): libuv names it.

namespace hotkv {

class SerialLock;

// The event loop. It outlives everything that is made on it, and all but Wake is for its own thread.
class Loop {
 public:
  // Throws std::runtime_error if the system has no descriptors to spare.
  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  // Runs until Stop. After each round of events it calls `before_sleep`, which returns the most milliseconds to sleep.
  void Run(std::function<uint64_t()> before_sleep);
  void Stop();
  // The loop's thread holds this lock, and lets go of it only to sleep. Whoever has it then may use the loop, and has
  // to wake it afterwards. Null ends that.
  void SleepWithout(SerialLock* lock);
  // From any thread: ends the loop's sleep.
  void Wake();
  // The handler runs on the loop, like any other event.
  void OnSignal(int signal_number, std::function<void()> handler);

  // As of the start of this round or later, from some moment in the past.
  uint64_t NowMs() const;
  void UpdateClock();
  uv_loop_s* uv() const;

 private:
  struct Parts;

  std::unique_ptr<Parts> parts_;
};

}  // namespace hotkv
