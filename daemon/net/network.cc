#include "daemon/net/network.h"

#include <algorithm>
#include <ctime>
#include <future>

namespace hotkv {

// It ends with the lock held, until FinishThreads.
void Network::StartThreads(size_t count, std::function<bool()> needs_main_loop) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  serial_ = std::make_unique<IoThread::Serial>(loop_, warn_, std::move(needs_main_loop));
  serial_->lock.lock();
  loop_.SleepWithout(&serial_->lock);
  drained_ = std::vector<std::atomic<bool>>(count);
  while (threads_.size() < count) threads_.push_back(std::make_unique<IoThread>(*serial_));

  for (const Way way : kWays) {
    const auto count_connections = [this, way] {
      size_t sum = 0;
      for (const auto& thread : threads_) sum += thread->CountConnections(way);
      return sum;
    };
    const auto expect_tls = [this, way] {
      for (const auto& thread : threads_) thread->Post([&hub = thread->hubs()[way]] { hub.ExpectTls(); });
    };
    hubs_[way].HandOver({count_connections, std::bind_front(&Network::Adopt, this, way), expect_tls});
    std::vector<const Hub*> siblings;
    siblings.reserve(count);
    for (const auto& thread : threads_) siblings.push_back(&thread->hubs()[way]);
    for (const auto& thread : threads_)
      thread->Post([&hub = thread->hubs()[way], siblings] { hub.ShareLimits(siblings); });
  }
}

void Network::Adopt(Way way, Hub::Accepted accepted) {
  if (threads_.empty()) return hubs_[way].Adopt(accepted);
  const auto load = [way](const std::unique_ptr<IoThread>& thread) {
    size_t of_all_ways = 0;
    for (const Way any : kWays) of_all_ways += thread->CountConnections(any);
    return std::pair(thread->CountConnections(way), of_all_ways);
  };
  (*std::ranges::min_element(threads_, {}, load))->Adopt(way, std::move(accepted));
}

void Network::SetLimits(Way way, Hub::Limits limits) {
  hubs_[way].set_limits(limits);
  for (const auto& thread : threads_) thread->Post([&hub = thread->hubs()[way], limits] { hub.set_limits(limits); });
}

void Network::StopListening() {
  for (const Way way : kWays) hubs_[way].StopListening();
}

bool Network::Drain(bool insists) {
  bool all_over = hubs_.Drain(insists);
  for (size_t i = 0; i < threads_.size(); ++i) {
    all_over &= drained_[i].load();
    threads_[i]->Post(
        [&hubs = threads_[i]->hubs(), &drained = drained_[i], insists] { drained = hubs.Drain(insists); });
  }
  return all_over;
}

// Both end, because the protocols of a daemon that is stopping take no more input.
void Network::Settle() {
  while (RunDeferred()) {
  }
  for (const auto& thread : threads_) {
    const auto settled = std::make_shared<std::promise<void>>();
    std::future<void> is_settled = settled->get_future();
    thread->Post([&io = *thread, settled] {
      while (io.RunDeferred()) {
      }
      settled->set_value();
    });
    serial_->lock.AssertHeld();
    serial_->lock.RunUnlocked([&is_settled] { is_settled.wait(); });
  }
}

void Network::CloseAll(bool flushes_all) {
  FinishThreads(flushes_all);
  hubs_.CloseAll(flushes_all);
}

void Network::FinishThreads(bool flushes_all) {
  if (!serial_) return;
  for (const auto& thread : threads_) thread->Finish(flushes_all);
  loop_.SleepWithout(nullptr);
  serial_->lock.AssertHeld();
  serial_->lock.unlock();
  // Each reads its siblings' counts until it ends.
  for (const auto& thread : threads_) thread->Join();
  threads_.clear();
  serial_.reset();
}

NetworkUsage Network::UsageOf(Way way) const {
  NetworkUsage usage;
  const auto add = [&usage](const Hub& hub) {
    const Hub::Counters& of = hub.counters();
    usage = {usage.bytes_in + of.bytes_in, usage.bytes_out + of.bytes_out, usage.dropped + of.dropped,
             usage.evicted + of.evicted, usage.buffered_bytes + hub.buffered_bytes()};
  };
  add(hubs_[way]);
  for (const auto& thread : threads_) add(thread->hubs()[way]);
  return usage;
}

std::vector<size_t> Network::CountConnections() const {
  std::vector<size_t> counts(std::max<size_t>(1, threads_.size()));
  for (const Way way : kWays) {
    counts.front() += hubs_[way].connection_count();
    for (size_t i = 0; i < threads_.size(); ++i) counts[i] += threads_[i]->CountConnections(way);
  }
  return counts;
}

std::chrono::nanoseconds Network::SerialTime() const {
  if (serial_) {
    serial_->lock.AssertHeld();
    return serial_->lock.busy();
  }
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace hotkv
