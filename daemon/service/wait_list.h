#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace hotkv {

// Those who wait for the store, each until a deadline. Times are those of Clock::BootTimeUs.
class WaitList {
 public:
  class Waiter {
   public:
    // Something has changed, or the deadline has come. The waiter is off the list, and must not touch it here.
    virtual void OnWake() = 0;
    // False if it is of no use to wake it before its deadline.
    virtual bool IsReady() const { return true; }

   protected:
    ~Waiter() = default;
  };

  // A waiter that goes away before it is woken has to call Remove.
  void Add(Waiter& waiter, int64_t deadline_us);
  void Remove(const Waiter& waiter);

  bool empty() const { return places_.empty(); }
  void WakeReady();
  // Returns the milliseconds until the next deadline.
  uint64_t WakeOverdue(int64_t now_us);

 private:
  static constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

  struct Place {
    Waiter* waiter;
    int64_t deadline_us;
  };

  std::vector<Place> places_;
  // No deadline lies before this.
  int64_t earliest_us_ = kNever;
};

}  // namespace hotkv
