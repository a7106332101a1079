#include "storage/storage_thread.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "limiter/base/status_macros.h"

namespace hotkv {
namespace {

class NoRows final : public Store {
 public:
  absl::Status Write(const Batch& /*batch*/) override { return absl::InternalError("the store is closed"); }
  absl::Status Scan(Family /*family*/, std::string_view /*begin*/, std::string_view /*end*/,
                    const RowVisitor& /*visit*/) override {
    return absl::OkStatus();
  }
};

}  // namespace

StorageThread::StorageThread(Opener open, std::function<void()> notify, StartOptions start,
                             std::optional<std::chrono::microseconds> interval)
    : notify_(std::move(notify)),
      start_(std::move(start)),
      interval_(interval),
      open_(std::move(open)),
      thread_([this]() ABSL_SHARED_LOCKS_REQUIRED(reading_) { Run(); }) {}

StorageThread::~StorageThread() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void StorageThread::Submit(Batch batch) {
  {
    const MutexLock lock(mutex_);
    submitted_ = std::move(batch);
    events_.rested = false;
  }
  wake_.notify_one();
}

void StorageThread::Replace(Opener open) {
  const MutexLock lock(mutex_);
  replacement_ = std::move(open);
}

void StorageThread::Post(Task task) {
  {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  wake_.notify_one();
}

void StorageThread::Read(absl::FunctionRef<void(const absl::StatusOr<Store*>&)> read) {
  MutexLock turn(turnstile_);
  const ReaderLock lock(reading_);
  turn.unlock();
  if (store_) return read(store_.get());
  if (NoRows none; !has_cold_rows_) return read(&none);
  stand_in_.ok() ? read(stand_in_->get()) : read(stand_in_.status());
}

void StorageThread::WithoutReaders(absl::FunctionRef<void()> change) {
  const MutexLock turn(turnstile_);
  const MutexLock<std::shared_mutex> lock(reading_);
  change();
}

StorageThread::Events StorageThread::TakeEvents() {
  const MutexLock lock(mutex_);
  return std::exchange(events_, Events());
}

void StorageThread::Run() {
  pthread_setname_np(pthread_self(), "storage");
  if (Load()) {
    while (const std::optional<Batch> batch = AwaitBatch()) {
      if (interval_) rested_at_ = std::chrono::steady_clock::now() + *interval_;
      if (!Save(*batch)) break;
    }
  }
  if (store_) store_->Flush().IgnoreError();
  WithoutReaders([this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reading_) { store_.reset(); });
}

bool StorageThread::Load() {
  start_.cancelled = [this] { return stopping_.load(); };
  absl::StatusOr<std::unique_ptr<Store>> store = open_(Access::kWrite);
  absl::StatusOr<Recovered> loaded = store.ok() ? RecoverLiveKeys(**store, start_) : store.status();
  has_cold_rows_ = loaded.ok() && !loaded->registry->cold_counts().empty();
  if (loaded.ok()) WithoutReaders([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reading_) { store_ = *std::move(store); });
  Report([&loaded](Events& events) { events.loaded = std::move(loaded); });
  return store_ != nullptr;
}

std::optional<Batch> StorageThread::AwaitBatch() {
  while (true) {
    MutexLock lock(mutex_);
    const auto can_run_tasks = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) ABSL_SHARED_LOCKS_REQUIRED(reading_) {
      return store_ != nullptr && !tasks_.empty();
    };
    const auto has_work = [&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) ABSL_SHARED_LOCKS_REQUIRED(reading_) {
      return stopping_ || submitted_.has_value() || can_run_tasks();
    };
    if (rested_at_ && !wake_.wait_until(lock, *rested_at_, has_work)) {
      rested_at_.reset();
      events_.rested = true;
      lock.unlock();
      notify_();
      continue;
    }
    wake_.wait(lock, has_work);
    if (stopping_ || !can_run_tasks()) return std::exchange(submitted_, std::nullopt);
    const std::vector<Task> tasks = std::exchange(tasks_, {});
    lock.unlock();
    for (const Task& task : tasks) task(*store_);
  }
}

absl::Status StorageThread::TryToWrite(const Batch& batch) {
  MutexLock lock(mutex_);
  Opener other = std::exchange(replacement_, nullptr);
  lock.unlock();
  if (other) {
    // The old one is kept until its store is closed.
    std::swap(open_, other);
    RETURN_IF_ERROR(Reopen());
  } else if (!store_) {
    // Reads wait during an opening, so it is tried only if it may succeed.
    if (stand_in_.ok()) RETURN_IF_ERROR((*stand_in_)->ProbeDisk());
    RETURN_IF_ERROR(Reopen());
  }
  if (batch.has_cold_rows()) has_cold_rows_ = true;
  RETURN_IF_ERROR(store_->Write(batch));
  if (!batch.completes_store()) return absl::OkStatus();
  // The opener now moves it to where a start looks for it.
  RETURN_IF_ERROR(store_->Flush());
  return Reopen();
}

absl::Status StorageThread::Reopen() {
  absl::Status status;
  WithoutReaders([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reading_) {
    store_.reset();
    stand_in_ = absl::UnavailableError("the store is closed");
    absl::StatusOr<std::unique_ptr<Store>> store = open_(Access::kWrite);
    status = store.status();
    if (store.ok()) store_ = *std::move(store);
    if (!store_ && has_cold_rows_) stand_in_ = open_(Access::kRead);
  });
  return status;
}

void StorageThread::CloseAfterFailure(const absl::Status& failure) {
  if (!store_) return;
  WithoutReaders([&]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(reading_) {
    if (has_cold_rows_ && absl::IsDataLoss(failure)) {
      // It may never open again, but it still has its latest rows in memory, and its files open.
      store_->StopWriting();
      stand_in_ = std::move(store_);
      return;
    }
    store_.reset();
    if (has_cold_rows_) stand_in_ = open_(Access::kRead);
  });
}

bool StorageThread::Save(const Batch& batch) {
  using std::chrono::milliseconds;
  for (milliseconds pause(50);; pause = std::min(2 * pause, milliseconds(2000))) {
    const absl::Status status = TryToWrite(batch);
    if (status.ok()) break;
    CloseAfterFailure(status);
    Report([&status](Events& events) {
      events.failure = status;
      ++events.failures;
    });
    if (absl::IsDataLoss(status)) return true;
    MutexLock lock(mutex_);
    if (wake_.wait_for(lock, pause, [this] { return stopping_.load(); })) return false;
  }
  Report([findings = store_->TakeFindings()](Events& events) {
    events.saved = true;
    if (!findings.cold_damage.ok() || !findings.mended.empty()) events.findings.push_back(findings);
  });
  return true;
}

void StorageThread::Report(const std::function<void(Events&)>& add) {
  {
    const MutexLock lock(mutex_);
    add(events_);
  }
  notify_();
}

}  // namespace hotkv
