#include "daemon/net/io_thread.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "daemon/net/serialized.h"

namespace hotkv {
namespace {

thread_local const IoThread* current_thread = nullptr;

}  // namespace

bool Hubs::RunDeferred() {
  for (Hub& hub : hubs_) hub.RunDeferred();
  return has_deferred();
}

bool Hubs::has_deferred() const { return std::ranges::any_of(hubs_, &Hub::has_deferred); }

bool Hubs::Drain(bool insists) {
  bool all_over = true;
  for (Hub& hub : hubs_) all_over &= hub.Drain(insists);
  return all_over;
}

void Hubs::CloseAll(bool flushes_all) {
  for (const Way way : kWays)
    way == Way::kResp || flushes_all ? (*this)[way].FlushAndCloseAll() : (*this)[way].CloseAll();
}

IoThread::IoThread(Serial& serial)
    : serial_(serial),
      hubs_(loop_,
            [&serial](const std::string& message) {
              const MutexLock<SerialLock> lock(serial.lock);
              serial.warn(message);
            }),
      thread_([this] { Run(); }) {}

void IoThread::Post(std::function<void()> task) {
  {
    const MutexLock lock(mutex_);
    tasks_.push_back(std::move(task));
    has_tasks_ = true;
  }
  loop_.Wake();
}

void IoThread::Adopt(Way way, Hub::Accepted accepted) {
  adopted_.at(static_cast<size_t>(way)) += 1;
  accepted.factory = [this, inner = std::move(accepted.factory)](Link& link) {
    return std::make_unique<Serialized>(*this, link, inner);
  };
  Post([this, way, accepted = std::move(accepted)] { hubs_[way].Adopt(accepted); });
}

void IoThread::Finish(bool flushes_all) {
  Post([this, flushes_all] {
    flushes_all_ = flushes_all;
    loop_.Stop();
  });
}

size_t IoThread::CountConnections(Way way) const {
  return adopted_.at(static_cast<size_t>(way)) - hubs_[way].counters().closed;
}

void IoThread::List(Serialized& woken) {
  MutexLock lock(mutex_);
  woken_.push_back(&woken);
  const bool is_first = !has_woken_.exchange(true);
  lock.unlock();
  if (is_first && current_thread != this) loop_.Wake();
}

void IoThread::Unlist(const Serialized& woken) {
  const MutexLock lock(mutex_);
  std::erase(woken_, &woken);
}

bool IoThread::RunDeferred() {
  if (has_woken_) {
    MutexLock lock(mutex_);
    const std::vector<Serialized*> woken = std::exchange(woken_, {});
    has_woken_ = false;
    lock.unlock();
    for (Serialized* one : woken) one->Deliver();
  }
  return hubs_.RunDeferred() || has_woken_;
}

void IoThread::Run() {
  pthread_setname_np(pthread_self(), "io");
  // Where cores are short, a thread that wakes then does not push aside one that may hold the lock, and finds more to
  // do when its turn comes. If this fails, it only runs as others do.
  const sched_param no_priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &no_priority);
  current_thread = this;
  loop_.Run([this] { return BeforeSleep(); });
  hubs_.CloseAll(flushes_all_);
}

uint64_t IoThread::BeforeSleep() {
  if (has_tasks_) {
    MutexLock lock(mutex_);
    const std::vector<std::function<void()>> tasks = std::exchange(tasks_, {});
    has_tasks_ = false;
    lock.unlock();
    for (const auto& task : tasks) task();
  }
  const bool is_busy = RunDeferred();
  if (std::exchange(wakes_main_loop_, false)) serial_.main_loop.Wake();
  // The hubs look at their connections once a second.
  return is_busy ? 0 : 500;
}

}  // namespace hotkv
