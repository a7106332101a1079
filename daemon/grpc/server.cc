#include "daemon/grpc/server.h"

#include <fmt/format.h>

#include <boost/endian/conversion.hpp>

#include "daemon/grpc/conversation.h"
#include "limiter/base/text.h"

namespace hotkv::grpc {
namespace {

constexpr std::string_view kRateLimitServiceName = "envoy.service.ratelimit.v3.RateLimitService";
constexpr std::string_view kShouldRateLimitPath = "/envoy.service.ratelimit.v3.RateLimitService/ShouldRateLimit";
constexpr std::string_view kHealthCheckPath = "/grpc.health.v1.Health/Check";

Status CheckFraming(std::string_view body) {
  if (body.size() < kPrefixBytes || DeclaredBytes(body) != body.size()) {
    return {Code::kInvalidArgument, "ERR a call must have exactly one whole message"};
  }
  return body.front() == 0 ? Status() : Status{Code::kUnimplemented, "ERR compressed messages are not supported"};
}

}  // namespace

size_t DeclaredBytes(std::string_view body) {
  return kPrefixBytes + boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(&body[1]));
}

void Server::Configure() {
  retired_.Forget();
  trusted_.clear();
  for (const std::string& text : service_.config.settings.trusted_proxies)
    trusted_.push_back(IpNetwork::Parse(text).value());
}

std::unique_ptr<Protocol> Server::Open(Link& link) {
  ++service_.grpc_stats.connections_received;
  return std::make_unique<Conversation>(*this, link);
}

Status Server::CheckPeer(const Peer& peer, const IpAddress& address) const {
  if (!service_.Serves(peer.same_host))
    return {Code::kPermissionDenied, "DENIED " + std::string(kProtectedModeRefusal)};
  if (IsTrustedProxy(address, trusted_)) return {};
  return {Code::kPermissionDenied,
          fmt::format("DENIED {} is not in http.trusted_proxies{}", peer.ip,
                      address.is_sidecar() ? ": that is Istio's sidecar, so add it to serve the mesh" : "")};
}

Status Server::FindMethod(std::string_view path, Method& method) {
  method = path == kHealthCheckPath ? Method::kHealthCheck : Method::kShouldRateLimit;
  if (path == kShouldRateLimitPath || path == kHealthCheckPath) return {};
  return {Code::kUnimplemented, fmt::format("ERR unknown method {}: this port has {} and {}", Quoted(path),
                                            kShouldRateLimitPath, kHealthCheckPath)};
}

Status Server::Call(Method method, std::string_view body, Obstacle obstacle, Query& query, Now now,
                    std::string& response) {
  if (Status status = CheckFraming(body); !status.ok()) return status;
  if (method == Method::kShouldRateLimit && obstacle != Obstacle::kNone) {
    if (!rate_limits_.approximates()) return {Code::kUnavailable, std::string(ErrorFor(obstacle))};
    query.set_obstacle(ErrorFor(obstacle));
  }
  const std::string_view message = body.substr(kPrefixBytes);
  response.assign(kPrefixBytes, '\0');
  Status status = method == Method::kHealthCheck ? CheckHealth(message, response)
                                                 : rate_limits_.ShouldRateLimit(message, query, now, response);
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(&response[1]),
                               static_cast<uint32_t>(response.size() - kPrefixBytes));
  return status;
}

Status Server::CheckHealth(std::string_view message, std::string& response) const {
  std::string_view name;
  if (Status status = ReadHealthRequest(message, name); !status.ok()) return status;
  // Probes that were written for Envoy's own service ask for "ratelimit".
  if (!name.empty() && name != "ratelimit" && name != kRateLimitServiceName)
    return {Code::kNotFound, "ERR unknown service " + Quoted(name)};
  AppendHealthResponse(!service_.leaving() && FindRefusal(service_, Need::kCharge) == Obstacle::kNone, response);
  return {};
}

void Server::Report(const Peer& peer, std::string_view error, bool is_answered) {
  service_.grpc_stats.CountError(error);
  log_.Log(Severity::kWarning,
           fmt::format("gRPC client {} got {}: {}", peer.address,
                       is_answered ? "an approximate answer, as envoy.on_error says" : "an error", error),
           service_.clock.BootTimeUs());
}

void Server::ReportCancelled(const Peer& peer, uint64_t calls) {
  service_.envoy_counts.cancelled += calls;
  cancel_log_.Log(Severity::kWarning,
                  fmt::format("gRPC client {} has cancelled a call, so no limit has applied to its request. Envoy does "
                              "that after its filter's timeout, or when the visitor has left",
                              peer.address),
                  service_.clock.BootTimeUs());
}

}  // namespace hotkv::grpc
