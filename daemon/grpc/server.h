#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/grpc/rate_limit_service.h"
#include "daemon/net/protocol.h"
#include "daemon/rules/ip_address.h"
#include "daemon/service/admission.h"

namespace hotkv::grpc {

enum class Method : uint8_t { kShouldRateLimit, kHealthCheck };

// Before each message: a byte that says whether it is compressed, and its length.
inline constexpr size_t kPrefixBytes = 5;
// As in gRPC's own servers.
inline constexpr size_t kMaxMessageBytes = size_t{4} << 20;

// The size of a body with one message, by the prefix that it starts with.
size_t DeclaredBytes(std::string_view body);

// The gRPC clients of a daemon, and what they share. It outlives them, and belongs to the loop's thread.
class Server {
 public:
  explicit Server(Service& service) : service_(service), retired_(service), rate_limits_(service, retired_) {}

  // The service's config has changed.
  void Configure();
  // True if more is waiting.
  bool Upkeep() {
    return service_.config.envoy.domains && !service_.leaving() && retired_.Upkeep(service_.clock.Read());
  }
  std::unique_ptr<Protocol> Open(Link& link);

  size_t client_count() const { return clients_; }

 private:
  friend class Conversation;

  // Whether this peer may ask about limits.
  Status CheckPeer(const Peer& peer, const IpAddress& address) const;
  static Status FindMethod(std::string_view path, Method& method);
  // `body` is all that the client sent. Sets the response's body if the status is OK, and the query does not wait.
  Status Call(Method method, std::string_view body, Obstacle obstacle, Query& query, Now now, std::string& response);
  Status CheckHealth(std::string_view message, std::string& response) const;
  // Envoy lets a request through after an error, so each is counted, and logged at least now and then.
  void Report(const Peer& peer, std::string_view error, bool is_answered = false);
  void ReportCancelled(const Peer& peer, uint64_t calls);

  Service& service_;
  RetiredLimiters retired_;
  RateLimitService rate_limits_;
  std::vector<IpNetwork> trusted_;
  size_t clients_ = 0;
  ThrottledLog log_;
  ThrottledLog cancel_log_;
};

}  // namespace hotkv::grpc
