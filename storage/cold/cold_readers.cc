#include "storage/cold/cold_readers.h"

#include <pthread.h>

#include "storage/cold/background.h"

namespace hotkv {

void ColdReaders::Enqueue(Read read) {
  MutexLock lock(mutex_);
  queue_.push_back(std::move(read));
  const bool all_busy = queue_.size() > idle_;
  lock.unlock();
  wake_.notify_one();
  if (all_busy && threads_.size() < kMostThreads) threads_.emplace_back(std::bind_front(&ColdReaders::Run, this));
}

void ColdReaders::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "cold-reader");
  YieldToHotKeys(ColdWork::kReading);
  for (MutexLock lock(mutex_);; lock.lock()) {
    ++idle_;
    wake_.wait(lock, stop, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !queue_.empty(); });
    --idle_;
    if (stop.stop_requested()) return;
    const Read read = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    storage_.Read(read);
    notify_();
  }
}

}  // namespace hotkv
