#pragma once

#include <absl/functional/function_ref.h>

#include <boost/intrusive/list.hpp>
#include <cstdint>

#include "limiter/base/numbers.h"

namespace hotkv {

// Those who wait for the store, each until a deadline. Times are those of Clock::BootTimeUs.
class WaitList {
 public:
  // It is on one list at most, and leaves that when it is destroyed.
  class Waiter : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    virtual ~Waiter() = default;
    // Something has changed, or the deadline has come. The waiter is off the list, and must not join it here.
    virtual void OnWake() = 0;
    // False if it is of no use to wake it before its deadline.
    virtual bool IsReady() const { return true; }

   private:
    friend WaitList;

    int64_t wake_by_us_ = 0;
  };

  // A waiter that is listed already keeps the earlier of its two deadlines.
  void Add(Waiter& waiter, int64_t deadline_us);

  bool empty() const { return waiters_.empty(); }
  void WakeReady();
  // Returns the milliseconds until the next deadline.
  uint64_t WakeOverdue(int64_t now_us);

 private:
  void WakeIf(absl::FunctionRef<bool(const Waiter&)> is_due);

  boost::intrusive::list<Waiter, boost::intrusive::constant_time_size<false>> waiters_;
  // No deadline lies before this.
  int64_t earliest_us_ = kMaxInteger;
};

}  // namespace hotkv
