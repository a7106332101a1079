#include "daemon/service/wait_list.h"

#include <algorithm>

namespace hotkv {

void WaitList::Add(Waiter& waiter, int64_t deadline_us) {
  waiter.wake_by_us_ = waiter.is_linked() ? std::min(waiter.wake_by_us_, deadline_us) : deadline_us;
  if (!waiter.is_linked()) waiters_.push_back(waiter);
  earliest_us_ = std::min(earliest_us_, deadline_us);
}

void WaitList::WakeIf(absl::FunctionRef<bool(const Waiter&)> is_due) {
  waiters_.remove_and_dispose_if(is_due, [](Waiter* waiter) { waiter->OnWake(); });
  earliest_us_ = kMaxInteger;
  for (const Waiter& waiter : waiters_) earliest_us_ = std::min(earliest_us_, waiter.wake_by_us_);
}

void WaitList::WakeReady() {
  WakeIf([](const Waiter& waiter) { return waiter.IsReady(); });
}

uint64_t WaitList::WakeOverdue(int64_t now_us) {
  if (earliest_us_ <= now_us) WakeIf([now_us](const Waiter& waiter) { return waiter.wake_by_us_ <= now_us; });
  return static_cast<uint64_t>(DivideRoundingUp<int64_t>(earliest_us_ - now_us, 1000));
}

}  // namespace hotkv
