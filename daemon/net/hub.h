#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "daemon/net/count.h"
#include "daemon/net/loop.h"
#include "daemon/net/protocol.h"
#include "daemon/net/tls.h"

namespace hotkv {

class Connection;
class HandshakeThread;

// One that the process was started with.
struct InheritedSocket {
  // Empty unless the descriptor is a stream socket that listens.
  static std::optional<InheritedSocket> Of(int descriptor);

  int descriptor = -1;
  // 0 for a unix socket.
  int port = 0;
  // With the port, or a unix socket's path.
  std::string address{};
};

// Owns the listeners and connections of a loop, and bounds what they take together.
class Hub {
 public:
  static constexpr size_t kReadBytes = size_t{64} << 10;
  // Of a crowd of new connections, the hub takes about this many before the connected clients have their turn.
  static constexpr size_t kAcceptsPerTurn = 16;

  struct Limits {
    // Beyond this, a new connection is closed without a word.
    size_t max_connections = 10'000;
    // Beyond this, the connections that hold the most are closed.
    size_t max_buffered_bytes = size_t{256} << 20;
  };
  struct Counters {
    Count bytes_in;
    Count bytes_out;
    Count dropped;
    Count evicted;
    Count closed;
  };

  // A connection on its way to the hub of another loop.
  struct Accepted {
    int descriptor = -1;
    bool is_tcp = true;
    // A copy, since a reload may replace the listener's meanwhile.
    std::optional<TlsContext> tls;
    ProtocolFactory factory;
  };
  struct Takers {
    std::function<size_t()> count_connections;
    std::function<void(Accepted)> take;
    // Has them start their threads for handshakes.
    std::function<void()> expect_tls;
  };

  // `warn` hears of connections that ended badly, as often as that happens.
  Hub(Loop& loop, std::function<void(const std::string&)> warn);
  Hub(const Hub&) = delete;
  Hub& operator=(const Hub&) = delete;
  ~Hub();

  // The host is an address or a name. Returns where it listens. If `tls` is not null it outlives the listener, and each
  // connection uses what it holds at that time.
  absl::StatusOr<std::string> ListenTcp(const std::string& host, int port, const TlsContext* tls,
                                        ProtocolFactory factory);
  // Replaces a socket file that nobody listens on, and removes its own at the end.
  absl::Status ListenUnix(const std::string& path, mode_t permissions, ProtocolFactory factory);
  // Takes over a socket that already listens.
  absl::Status Inherit(const InheritedSocket& socket, const TlsContext* tls, ProtocolFactory factory);
  // From now on it only accepts connections, and others serve them.
  void HandOver(Takers takers) { takers_ = std::move(takers); }
  void Adopt(const Accepted& accepted);
  // The cap on buffers is for all these hubs together, of which this is one.
  void ShareLimits(std::vector<const Hub*> siblings) { siblings_ = std::move(siblings); }
  // Starts the threads for handshakes.
  void ExpectTls();
  void StopListening();
  // Connection::Drain for each. True once all conversations are over.
  bool Drain(bool insists);
  // Destroys every connection and its protocol. Not from inside one of them.
  void CloseAll();
  // CloseAll, after running the loop for up to three seconds while peers take the replies that they are owed.
  void FlushAndCloseAll();

  // Call before the loop sleeps. True if work is left, and it must not.
  bool RunDeferred();

  bool has_deferred() const { return !deferred_.empty(); }
  size_t connection_count() const { return connections_.size(); }
  size_t buffered_bytes() const { return buffered_bytes_; }
  const Counters& counters() const { return counters_; }
  void set_limits(const Limits& limits) { limits_ = limits; }

 private:
  friend class Connection;
  friend class Dial;
  struct Listener;

  absl::Status Listen(std::unique_ptr<Listener> listener, int bind_result, const std::string& where);
  void OnConnection(Listener& listener);
  void Accept(const Listener& listener);
  void Add(std::unique_ptr<Connection> connection);
  void ResumeAccepting();
  void ResumeHandshakes();
  // Resumes or destroys the connections that asked for it. True if some have asked again.
  bool RunWoken();

  void Defer(Connection& connection) { deferred_.push_back(&connection); }
  void CountTraffic(size_t in, size_t out) {
    counters_.bytes_in += in;
    counters_.bytes_out += out;
  }
  void CountBuffers(size_t before, size_t after);
  bool HoldsTooMuch() const;
  void Warn(const std::string& message) const { warn_(message); }
  HandshakeThread& handshakes();
  char* read_buffer() { return read_buffer_->data(); }

  Loop& loop_;
  std::function<void(const std::string&)> warn_;
  Limits limits_;
  Counters counters_;
  // The first rises before it closes a connection to make room, and the second after.
  Count claimed_bytes_;
  Count buffered_bytes_;
  std::optional<Takers> takers_;
  std::vector<const Hub*> siblings_;
  uint64_t next_tick_ms_ = 0;
  size_t accepts_this_turn_ = 0;
  // Null until there is a listener or a connection with TLS.
  std::unique_ptr<HandshakeThread> handshakes_;
  // Shared: what a read brings is consumed or copied before the next read.
  std::unique_ptr<std::array<char, kReadBytes>> read_buffer_;
  std::vector<Connection*> deferred_;
  std::vector<std::unique_ptr<Listener>> listeners_;
  std::unordered_map<Connection*, std::unique_ptr<Connection>> connections_;
};

}  // namespace hotkv
