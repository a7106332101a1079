#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <stop_token>
#include <thread>
#include <vector>

#include "daemon/net/tls.h"
#include "limiter/base/bytes.h"
#include "limiter/base/mutex.h"

namespace hotkv {

class Connection;

// A TLS stream until its handshake is done. Between Submit and TakeFinished, the loop may touch only `owner`.
struct Handshake {
  // Counts up in the order in which the connections were accepted.
  const uint64_t number;
  // Null once the connection has gone.
  Connection* owner;
  TlsStream stream;
  // What a step takes, and what it gives.
  ByteBuffer received{};
  ByteBuffer plain{};
  TlsStream::Result result = TlsStream::Result::kOpen;
};

// Does the steps of TLS handshakes, which would hold up the loop: one signature with a large key takes milliseconds,
// and a client can ask for a key exchange that takes far longer. Every call is for the loop's thread.
class HandshakeThread {
 public:
  // `on_finished` is called on the new thread, after each step.
  explicit HandshakeThread(std::function<void()> on_finished);

  std::shared_ptr<Handshake> Begin(Connection& owner, const TlsContext& context);
  // The oldest connection goes first, so that in a crowd the handshakes that have begun also end.
  void Submit(std::shared_ptr<Handshake> handshake);
  // The owner is going. A step that has not started is dropped.
  void Abandon(Handshake& handshake);
  std::vector<std::shared_ptr<Handshake>> TakeFinished();

 private:
  void Run(const std::stop_token& stop);

  std::function<void()> on_finished_;
  uint64_t begun_ = 0;
  Mutex mutex_;
  std::condition_variable_any submitted_;
  // A connection has at most one step in these, so the cap on connections bounds them.
  std::map<uint64_t, std::shared_ptr<Handshake>> waiting_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::shared_ptr<Handshake>> finished_ ABSL_GUARDED_BY(mutex_);
  // Last, so that it ends before the rest is destroyed.
  std::jthread thread_;
};

}  // namespace hotkv
