#include "daemon/net/datagram_port.h"

#include <array>
#include <utility>
#include <vector>

#include "daemon/net/address.h"

namespace hotkv {

struct DatagramPort::Parts {
  static void LendRoom(uv_handle_t* socket, size_t /*suggested*/, uv_buf_t* buffer) {
    std::vector<char>& room = static_cast<Parts*>(socket->data)->room;
    *buffer = uv_buf_init(room.data(), static_cast<unsigned>(room.size()));
  }

  static void OnRead(uv_udp_t* socket, ssize_t size, const uv_buf_t* buffer, const sockaddr* sender, unsigned flags) {
    std::array<char, INET6_ADDRSTRLEN> ip{};
    if (size <= 0 || (flags & UV_UDP_PARTIAL) != 0 || uv_ip_name(sender, ip.data(), ip.size()) != 0) return;
    static_cast<Parts*>(socket->data)->receiver(ip.data(), {buffer->base, static_cast<size_t>(size)});
  }

  Receiver receiver;
  std::vector<char> room{};
  std::vector<Handle<uv_udp_t>> sockets{};
};

DatagramPort::DatagramPort(Loop& loop, Receiver receiver)
    : loop_(loop), parts_(std::make_unique<Parts>(Parts{std::move(receiver)})) {}

DatagramPort::~DatagramPort() = default;

absl::StatusOr<std::string> DatagramPort::Listen(const std::string& host, int port) {
  const auto failure = [&](int error) {
    return absl::UnavailableError("cannot listen on UDP port " + std::to_string(port) + " of '" + host +
                                  "': " + uv_strerror(error));
  };
  uv_getaddrinfo_t lookup{};
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_DGRAM};
  int result = uv_getaddrinfo(loop_.uv(), &lookup, nullptr, host.c_str(), std::to_string(port).c_str(), &hints);
  if (result != 0) return failure(result);
  const std::unique_ptr<addrinfo, decltype(&uv_freeaddrinfo)> found(lookup.addrinfo, uv_freeaddrinfo);

  // libuv takes 64 KiB for each datagram of one call.
  parts_->room.resize(size_t{16} << 16);
  uv_udp_t* socket = parts_->sockets.emplace_back(new uv_udp_t).get();
  uv_udp_init_ex(loop_.uv(), socket, AF_UNSPEC | UV_UDP_RECVMMSG);
  socket->data = parts_.get();
  result = uv_udp_bind(socket, found->ai_addr, found->ai_family == AF_INET6 ? UV_UDP_IPV6ONLY : 0);
  if (result == 0) result = uv_udp_recv_start(socket, Parts::LendRoom, Parts::OnRead);
  if (result != 0) return failure(result);
  // What does not fit is lost. The system grants at most net.core.rmem_max.
  int queue_bytes = 8 << 20;
  uv_recv_buffer_size(reinterpret_cast<uv_handle_t*>(socket), &queue_bytes);
  return AddressText(found->ai_addr);
}

}  // namespace hotkv
