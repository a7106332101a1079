#include "daemon/net/handshake_thread.h"

#include <utility>

namespace hotkv {

HandshakeThread::HandshakeThread(std::function<void()> on_finished)
    : on_finished_(std::move(on_finished)), thread_([this](const std::stop_token& stop) { Run(stop); }) {}

std::shared_ptr<Handshake> HandshakeThread::Begin(Connection& owner, const TlsContext& context) {
  return std::make_shared<Handshake>(Handshake{.number = ++begun_, .owner = &owner, .stream = TlsStream(context)});
}

void HandshakeThread::Submit(std::shared_ptr<Handshake> handshake) {
  const uint64_t number = handshake->number;
  {
    const MutexLock lock(mutex_);
    waiting_.emplace(number, std::move(handshake));
  }
  submitted_.notify_one();
}

void HandshakeThread::Abandon(Handshake& handshake) {
  handshake.owner = nullptr;
  const MutexLock lock(mutex_);
  waiting_.erase(handshake.number);
}

std::vector<std::shared_ptr<Handshake>> HandshakeThread::TakeFinished() {
  const MutexLock lock(mutex_);
  return std::exchange(finished_, {});
}

void HandshakeThread::Run(const std::stop_token& stop) {
  MutexLock lock(mutex_);
  while (submitted_.wait(lock, stop, [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return !waiting_.empty(); })) {
    std::shared_ptr<Handshake> handshake = std::move(waiting_.extract(waiting_.begin()).mapped());
    lock.unlock();
    handshake->result = handshake->stream.Decrypt(handshake->received.view(), handshake->plain);
    handshake->received = ByteBuffer();
    lock.lock();
    finished_.push_back(std::move(handshake));
    // Not under the lock: the loop that this wakes wants it at once.
    lock.unlock();
    on_finished_();
    lock.lock();
  }
}

}  // namespace hotkv
