#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "daemon/net/io_thread.h"
#include "daemon/net/protocol.h"
#include "limiter/base/bytes.h"

namespace hotkv {

// Stands between a connection on an I/O thread and its protocol, which it calls only under the serial lock. It takes
// the lock once for a read, and notes then all that the connection will ask before the next.
class Serialized final : public Protocol, private Link {
 public:
  Serialized(IoThread& thread, Link& connection, const ProtocolFactory& make_protocol);
  ~Serialized() override;

  size_t Consume(std::string_view input) override;
  std::string_view Sendable() override;
  void Sent(size_t bytes) override;
  State state() const override { return state_; }
  // Once it has been woken, its notes are out of date.
  bool owes_output() const override { return owes_output_ || woken_; }
  size_t max_unsent_bytes() const override { return max_unsent_bytes_; }
  size_t buffered_bytes() const override { return protocol_bytes_ + output_.capacity(); }
  void Tick(int64_t idle_ms) override;
  bool AgreesToEnd(bool insists) override;
  void OnTlsFailure(const std::string& cause) override;

  // For its thread: passes on what the protocol has asked of the connection.
  void Deliver();

 private:
  // Calls `use` with the protocol, under the lock, and takes its notes.
  template <typename Use>
  void Enter(Use use);

  // These five are for any thread that holds the lock, and the others only for its own.
  void Wake() override;
  void Abort() override;
  const Peer& peer() const override { return connection_.peer(); }
  size_t input_bytes() const override { return input_bytes_; }
  size_t output_bytes() const override { return output_bytes_; }
  bool HasHungUp() const override { return connection_.HasHungUp(); }
  bool HasUnreadInput() const override { return connection_.HasUnreadInput(); }
  bool RunAside(absl::FunctionRef<void()> work) override ABSL_EXCLUSIVE_LOCKS_REQUIRED(thread_.serial_lock());

  IoThread& thread_;
  Link& connection_;
  std::atomic<bool> woken_ = false;
  std::atomic<bool> aborted_ = false;
  std::atomic<size_t> input_bytes_ = 0;
  std::atomic<size_t> output_bytes_ = 0;

  ByteBuffer output_;
  State state_ = State::kListening;
  bool owes_output_ = false;
  size_t max_unsent_bytes_ = 0;
  size_t protocol_bytes_ = 0;
  std::unique_ptr<Protocol> protocol_ ABSL_GUARDED_BY(thread_.serial_lock());
};

}  // namespace hotkv
