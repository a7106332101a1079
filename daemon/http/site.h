#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/http/gate_state.h"
#include "daemon/http/reports.h"
#include "daemon/http/response.h"
#include "daemon/http/visitor.h"
#include "daemon/net/protocol.h"
#include "daemon/service/logs/log.h"
#include "daemon/service/service.h"

namespace hotkv::http {

// What the metrics tell of the clients of one protocol.
struct ClientLoad {
  size_t connected = 0;
  size_t buffered_bytes = 0;
  // Closed by the sockets' own limits: at the door, and for holding too much.
  uint64_t dropped = 0;
  uint64_t evicted = 0;
};
struct ClientLoads {
  ClientLoad resp;
  ClientLoad http;
  ClientLoad grpc;
};

// The HTTP clients of a daemon, and what they share. It outlives them, and belongs to the loop's thread.
class Site {
 public:
  using Gates = std::map<std::string, Gate, std::less<>>;

  // `wake_loop` has Upkeep called soon. Any thread may call it.
  Site(
      Service& service, std::function<ClientLoads()> loads, std::function<void()> wake_loop = [] {})
      : service_(service), loads_(std::move(loads)), wake_loop_(std::move(wake_loop)) {}

  // Takes the gates and trusted proxies of the service's config. A gate that stays keeps its counts.
  void Configure();
  std::unique_ptr<Protocol> Open(Link& link);
  // Returns the most milliseconds to sleep.
  uint64_t Upkeep();
  void WakeLoop() const { wake_loop_(); }

  Service& service() { return service_; }
  Gates& gates() { return gates_; }
  Reports& reports() { return reports_; }
  const TrustedProxies& proxies() const { return proxies_; }
  Stats& stats() { return service_.http_stats; }
  ClientLoads loads() const { return loads_(); }
  size_t client_count() const { return clients_; }
  std::string_view DateAt(Now now) { return date_.At(now.wall_us); }
  void WarnOfClient(const Peer& peer, std::string_view message);
  // An answer that waits for its turn keeps its connection busy, and the proxy then opens another.
  bool HasPlacesToSpare() const {
    return static_cast<int64_t>(clients_) * 4 <= service_.config.settings.http_max_clients * 3;
  }

 private:
  friend class Conversation;

  bool HasPlaceFor(bool trusted) const;
  std::vector<Trouble> FindGateTroubles();
  // Gates share what they can, and a reload keeps it.
  std::shared_ptr<Verifier> VerifierFor(const DeclaredJwt& jwt);

  Service& service_;
  std::function<ClientLoads()> loads_;
  std::function<void()> wake_loop_;
  std::vector<std::shared_ptr<Verifier>> verifiers_;
  Gates gates_;
  Reports reports_{*this};
  TrustedProxies proxies_;
  DateLine date_;
  size_t clients_ = 0;
  size_t untrusted_clients_ = 0;
  ThrottledLog client_log_;
};

}  // namespace hotkv::http
