#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "daemon/http/gate_state.h"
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

  Site(Service& service, std::function<ClientLoads()> loads) : service_(service), loads_(std::move(loads)) {}

  // Takes the gates and trusted proxies of the service's config. A gate that stays keeps its counts.
  void Configure();
  std::unique_ptr<Protocol> Open(Link& link);

  Service& service() { return service_; }
  Gates& gates() { return gates_; }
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

  Service& service_;
  std::function<ClientLoads()> loads_;
  Gates gates_;
  TrustedProxies proxies_;
  DateLine date_;
  size_t clients_ = 0;
  size_t untrusted_clients_ = 0;
  ThrottledLog client_log_;
};

}  // namespace hotkv::http
