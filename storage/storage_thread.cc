#include "storage/storage_thread.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace hotkv {

StorageThread::StorageThread(Opener open, std::function<void()> notify)
    : open_(std::move(open)), notify_(std::move(notify)), thread_([this] { Run(); }) {}

StorageThread::~StorageThread() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void StorageThread::Submit(Batch batch) {
  {
    const std::lock_guard lock(mutex_);
    submitted_ = std::move(batch);
  }
  wake_.notify_one();
}

void StorageThread::Post(Task task) {
  {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  wake_.notify_one();
}

StorageThread::News StorageThread::TakeNews() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, News());
}

void StorageThread::Run() {
  pthread_setname_np(pthread_self(), "storage");
  if (Load()) {
    while (const std::optional<Batch> batch = AwaitBatch()) {
      if (!Save(*batch)) break;
    }
  }
  if (store_) store_->Settle().IgnoreError();
  store_.reset();
}

bool StorageThread::Load() {
  absl::StatusOr<std::unique_ptr<Store>> store = open_();
  absl::StatusOr<Recovered> loaded =
      store.ok() ? Recover(**store, {.cancelled = [this] { return stopping_.load(); }}) : store.status();
  if (loaded.ok()) store_ = *std::move(store);
  Report([&loaded](News& news) { news.loaded = std::move(loaded); });
  return store_ != nullptr;
}

std::optional<Batch> StorageThread::AwaitBatch() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || submitted_.has_value() || !tasks_.empty(); });
    if (stopping_ || tasks_.empty()) return std::exchange(submitted_, std::nullopt);
    const std::vector<Task> tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (const Task& task : tasks) task(*store_);
  }
}

absl::Status StorageThread::TryToWrite(const Batch& batch) {
  if (!store_) {
    absl::StatusOr<std::unique_ptr<Store>> store = open_();
    if (!store.ok()) return store.status();
    store_ = *std::move(store);
  }
  return store_->Write(batch);
}

bool StorageThread::Save(const Batch& batch) {
  using std::chrono::milliseconds;
  for (milliseconds pause(50);; pause = std::min(2 * pause, milliseconds(2000))) {
    const absl::Status status = TryToWrite(batch);
    if (status.ok()) break;
    Report([&status](News& news) {
      news.failure = status;
      ++news.failures;
    });
    store_.reset();
    std::unique_lock lock(mutex_);
    if (wake_.wait_for(lock, pause, [this] { return stopping_.load(); })) return false;
  }
  Report([](News& news) { news.saved = true; });
  return true;
}

void StorageThread::Report(const std::function<void(News&)>& add) {
  {
    const std::lock_guard lock(mutex_);
    add(news_);
  }
  notify_();
}

}  // namespace hotkv
