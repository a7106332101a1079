#include "tools/admin/blocking_client.h"

#include <netdb.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <system_error>

namespace hotkv::admin {

absl::StatusOr<BlockingClient> BlockingClient::Connect(const ServerAddress& address, int patience_s) {
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int failure = getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &first);
  if (failure != 0) return absl::UnavailableError(gai_strerror(failure));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> found(first, freeaddrinfo);
  for (const addrinfo* next = first;; next = next->ai_next) {
    absl::StatusOr<BlockingClient> client = Connect(next->ai_addr, next->ai_addrlen, patience_s);
    if (client.ok() || next->ai_next == nullptr) return client;
  }
}

absl::StatusOr<BlockingClient> BlockingClient::Connect(const std::string& unix_socket, int patience_s) {
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  unix_socket.copy(address.sun_path, sizeof address.sun_path - 1);
  return Connect(reinterpret_cast<const sockaddr*>(&address), sizeof address, patience_s);
}

absl::StatusOr<BlockingClient> BlockingClient::Connect(const sockaddr* address, socklen_t size, int patience_s) {
  const int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor < 0) return absl::UnavailableError(std::generic_category().message(errno));
  BlockingClient client(File(descriptor, "a socket"), patience_s);
  const timeval patience = {.tv_sec = patience_s};
  for (const int option : {SO_SNDTIMEO, SO_RCVTIMEO}) {
    setsockopt(client.socket_.descriptor(), SOL_SOCKET, option, &patience, sizeof patience);
  }
  if (connect(client.socket_.descriptor(), address, size) != 0) return client.ExplainErrno();
  return client;
}

absl::StatusOr<ReplyValue> BlockingClient::Send(std::string_view request) {
  constexpr size_t kLongestReplyBytes = size_t{512} << 20;
  while (!request.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(send(socket_.descriptor(), request.data(), request.size(), MSG_NOSIGNAL));
    if (count < 0) return ExplainErrno();
    request.remove_prefix(static_cast<size_t>(count));
  }
  std::string reply;
  while (MeasureReply(reply) == 0 && reply.size() < kLongestReplyBytes) {
    std::array<char, 65536> bytes;
    const ssize_t count = TEMP_FAILURE_RETRY(read(socket_.descriptor(), bytes.data(), bytes.size()));
    if (count <= 0) return count < 0 ? ExplainErrno() : absl::UnavailableError("it has closed the connection");
    reply.append(bytes.data(), static_cast<size_t>(count));
  }
  if (MeasureReply(reply).value_or(0) == 0) return absl::UnavailableError("it does not speak the Redis protocol");
  return ReplyValue::Of(reply);
}

absl::Status BlockingClient::ExplainErrno() const {
  if (errno != EAGAIN && errno != EINPROGRESS) return absl::UnavailableError(std::generic_category().message(errno));
  return absl::UnavailableError("it was silent for " + std::to_string(patience_s_) + " s");
}

}  // namespace hotkv::admin
