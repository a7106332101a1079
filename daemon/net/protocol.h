// The boundary between sockets and what is said over them. A protocol is never called by two threads at once, and
// no other protocol runs meanwhile, except during RunAside.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace hotkv {

struct Peer {
  // The address alone, with IPv4 in its own notation even on an IPv6 socket. Empty on a unix socket.
  std::string ip;
  // With ports, as CLIENT LIST shows them.
  std::string address;
  std::string local_address;
  // On loopback or a unix socket.
  bool same_host = false;
  bool tls = false;
  int descriptor = -1;
};

// What a protocol may ask of its connection. No call re-enters or destroys the protocol.
class Link {
 public:
  // Has the connection look at the protocol again, before the loop next sleeps.
  virtual void Wake() = 0;
  // Closes without sending what is left.
  virtual void Abort() = 0;
  virtual const Peer& peer() const = 0;
  // Received but not consumed, and taken but not yet sent.
  virtual size_t input_bytes() const = 0;
  virtual size_t output_bytes() const = 0;

  // A paused connection is not read, so these two ask the system. Each costs a system call.

  // The peer has gone, or has closed its sending side. Only a write would tell which.
  virtual bool HasHungUp() const = 0;
  // Bytes have arrived that the protocol has not been offered yet.
  virtual bool HasUnreadInput() const = 0;

  // Runs work that touches only this conversation's own bytes, such as parsing. True if other requests may have run
  // meanwhile, so that the time and all that is shared have to be read again.
  virtual bool RunAside(absl::FunctionRef<void()> work) {
    work();
    return false;
  }

 protected:
  ~Link() = default;
};

// One connection's side of a conversation. It is destroyed when the connection has closed.
class Protocol {
 public:
  enum class State : uint8_t {
    kListening,
    // Wants no input until it calls Wake.
    kPaused,
    // The connection closes once all that is owed has been sent.
    kFinished,
  };

  Protocol() = default;
  Protocol(const Protocol&) = delete;
  Protocol& operator=(const Protocol&) = delete;
  virtual ~Protocol() = default;

  // Returns how many bytes it is done with. The rest is offered again: on the loop's next turn if it took any, and
  // otherwise when more has arrived. It must not let that rest grow without bound.
  virtual size_t Consume(std::string_view input) = 0;
  // What may be sent now. Sent then says that all of it has been taken.
  virtual std::string_view Sendable() = 0;
  virtual void Sent(size_t bytes) = 0;

  virtual State state() const = 0;
  // More output will come without more input.
  virtual bool owes_output() const { return false; }
  // With this much unsent, it gets no input. Many clients send a whole pipeline before they read a byte of it, and
  // this lets half a million replies wait for them.
  virtual size_t max_unsent_bytes() const { return size_t{16} << 20; }
  // Counts against the cap on what all connections hold.
  virtual size_t buffered_bytes() const = 0;
  // About once a second, with the time since bytes last arrived or left.
  virtual void Tick(int64_t /*idle_ms*/) {}
  // The daemon wants to stop reading. With `insists` it does, and otherwise only if the peer is between two requests.
  virtual bool AgreesToEnd(bool /*insists*/) { return true; }
  // The connection closes afterwards.
  virtual void OnTlsFailure(const std::string& /*cause*/) {}
};

using ProtocolFactory = std::function<std::unique_ptr<Protocol>(Link& link)>;

}  // namespace hotkv
