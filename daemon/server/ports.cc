#include "daemon/server/ports.h"

#include "limiter/base/status_macros.h"

#include <systemd/sd-daemon.h>

#include <filesystem>
#include <utility>

namespace hotkv {
namespace {

mode_t SocketPermissions(const std::string& access) {
  if (access == "owner") return 0600;
  return access == "group" ? 0660 : 0666;
}

Ports::Door WithoutTls(const Ports::Door& door) { return {door.hub, door.factory, nullptr}; }

}  // namespace

absl::StatusOr<std::vector<InheritedSocket>> TakeInheritedSockets() {
  std::vector<InheritedSocket> sockets;
  const int count = sd_listen_fds(/*unset_environment=*/1);
  for (int descriptor = SD_LISTEN_FDS_START; descriptor < SD_LISTEN_FDS_START + count; ++descriptor) {
    std::optional<InheritedSocket> socket = InheritedSocket::Of(descriptor);
    if (!socket) return absl::InvalidArgumentError("the socket unit may have only ListenStream, and needs Accept=no");
    sockets.push_back(*std::move(socket));
  }
  return sockets;
}

absl::Status Ports::Listen(const Settings& settings, const Door& resp, const Door& http, const Door& grpc) {
  const std::vector<std::string>& http_bind = settings.http_bind.empty() ? settings.bind : settings.http_bind;
  const std::vector<std::string>& grpc_bind = settings.envoy_bind.empty() ? settings.bind : settings.envoy_bind;
  struct Port {
    Door door;
    const std::vector<std::string>& hosts;
    int64_t number;
    std::string_view label;
  };
  const std::vector<Port> ports = {{WithoutTls(resp), settings.bind, settings.port, ""},
                                   {resp, settings.bind, settings.tls_port, " (TLS)"},
                                   {WithoutTls(http), http_bind, settings.http_port, " (HTTP)"},
                                   {http, http_bind, settings.http_tls_port, " (HTTPS)"},
                                   {WithoutTls(grpc), grpc_bind, settings.envoy_port, " (gRPC)"},
                                   {grpc, grpc_bind, settings.envoy_tls_port, " (gRPC with TLS)"}};
  for (const Port& port : ports) {
    const auto has_number = [&port](const InheritedSocket& socket) { return socket.port == port.number; };
    if (port.number == 0 || ClaimInherited(has_number, port.door, port.label)) continue;
    for (const std::string& host : port.hosts) {
      const auto address =
          port.door.hub.ListenTcp(host, static_cast<int>(port.number), port.door.tls, port.door.factory);
      if (!address.ok()) return address.status();
      addresses_.push_back(*address + std::string(port.label));
    }
  }
  const std::string& path = settings.unix_socket;
  const auto has_path = [&path](const InheritedSocket& socket) {
    std::error_code ignored;
    return socket.port == 0 && std::filesystem::weakly_canonical(socket.address, ignored) ==
                                   std::filesystem::weakly_canonical(path, ignored);
  };
  if (!path.empty() && !ClaimInherited(has_path, WithoutTls(resp), "")) {
    addresses_.push_back(path);
    RETURN_IF_ERROR(resp.hub.ListenUnix(path, SocketPermissions(settings.unix_socket_access), resp.factory));
  }
  if (unclaimed_.empty()) return absl::OkStatus();
  // Its clients would wait for ever.
  return absl::InvalidArgumentError("the socket unit listens on " + unclaimed_.front().address +
                                    ", but the config has no such port or unix_socket: make the two agree");
}

absl::Status Ports::ListenForReports(const Settings& settings, DatagramPort& port) {
  if (settings.http_report_port == 0) return absl::OkStatus();
  for (const std::string& host : settings.http_bind.empty() ? settings.bind : settings.http_bind) {
    ASSIGN_OR_RETURN(const std::string address, port.Listen(host, static_cast<int>(settings.http_report_port)));
    addresses_.push_back(address + " (reports by UDP)");
  }
  return absl::OkStatus();
}

absl::Status Ports::AcceptInherited() {
  for (const auto& [socket, door] : std::exchange(claims_, {})) {
    RETURN_IF_ERROR(door.hub.Inherit(socket, door.tls, door.factory));
  }
  return absl::OkStatus();
}

bool Ports::ClaimInherited(const std::function<bool(const InheritedSocket&)>& is_meant, const Door& door,
                           std::string_view label) {
  for (const InheritedSocket& socket : unclaimed_) {
    if (!is_meant(socket)) continue;
    claims_.push_back({socket, door});
    addresses_.push_back(socket.address + std::string(label) + " from the socket unit");
  }
  return std::erase_if(unclaimed_, is_meant) > 0;
}

}  // namespace hotkv
