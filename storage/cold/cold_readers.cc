#include "storage/cold/cold_readers.h"

#include <pthread.h>

#include "storage/cold/background.h"

namespace hotkv {

ColdReaders::~ColdReaders() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ColdReaders::Submit(std::shared_ptr<ColdRead> read) {
  std::unique_lock lock(mutex_);
  queue_.push_back(std::move(read));
  const bool all_busy = queue_.size() > idle_;
  lock.unlock();
  wake_.notify_one();
  if (all_busy && threads_.size() < kMostThreads) threads_.emplace_back([this] { Run(); });
}

void ColdReaders::Run() {
  pthread_setname_np(pthread_self(), "cold-reader");
  YieldToHotKeys(ColdWork::kReading);
  for (std::unique_lock lock(mutex_);; lock.lock()) {
    ++idle_;
    wake_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
    --idle_;
    if (stopping_) return;
    const std::shared_ptr<ColdRead> read = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    storage_.Read([&read](const absl::StatusOr<Store*>& store) { read->Run(store); });
    notify_();
  }
}

}  // namespace hotkv
