#include "daemon/net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>

#include <array>
#include <climits>

namespace hotkv {
namespace {

std::string IpText(const sockaddr* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  uv_ip_name(address, text.data(), text.size());
  const std::string_view ip = text.data();
  constexpr std::string_view kMappedIpv4 = "::ffff:";
  const bool mapped = ip.starts_with(kMappedIpv4) && ip.find('.') != std::string_view::npos;
  return std::string(mapped ? ip.substr(kMappedIpv4.size()) : ip);
}

}  // namespace

// The port is at the same place in both families.
int PortOf(const sockaddr* address) { return ntohs(reinterpret_cast<const sockaddr_in*>(address)->sin_port); }

std::string AddressText(const sockaddr* address) {
  const std::string ip = IpText(address);
  const std::string port = std::to_string(PortOf(address));
  return ip.find(':') == std::string::npos ? ip + ":" + port : "[" + ip + "]:" + port;
}

Peer PeerOf(const Socket& socket) {
  Peer peer;
  uv_fileno(&socket.handle, &peer.descriptor);
  if (socket.handle.type != UV_TCP) {
    std::array<char, PATH_MAX> path{};
    size_t size = path.size();
    uv_pipe_getsockname(&socket.pipe, path.data(), &size);
    std::string_view name = path.data();
    // The socket in the data directory is bound through a descriptor, whose number tells nobody anything.
    if (name.starts_with("/proc/self/fd/")) name.remove_prefix(name.rfind('/') + 1);
    peer.address = peer.local_address = std::string(name) + ":0";
    peer.same_host = true;
    return peer;
  }

  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  int size = sizeof storage;
  if (uv_tcp_getsockname(&socket.tcp, address, &size) == 0) peer.local_address = AddressText(address);
  if (uv_tcp_getpeername(&socket.tcp, address, &size) != 0) return peer;
  peer.ip = IpText(address);
  peer.address = AddressText(address);
  // Istio's sidecar passes on other hosts' connections from that one address.
  peer.same_host = (peer.ip.starts_with("127.") && peer.ip != "127.0.0.6") || peer.ip == "::1";
  return peer;
}

}  // namespace hotkv
