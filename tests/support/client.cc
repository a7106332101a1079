#include "tests/support/client.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <deque>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace hotkv::test {
namespace {

sockaddr_in Loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(static_cast<uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

[[noreturn]] void ThrowErrno(const char* what, int error = errno) {
  throw std::system_error(error, std::generic_category(), what);
}

}  // namespace

int FreePort() {
  const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  sockaddr_in address = Loopback(0);
  socklen_t size = sizeof address;
  auto* any = reinterpret_cast<sockaddr*>(&address);
  const int on = 1;
  if (setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 || bind(probe, any, size) != 0 ||
      getsockname(probe, any, &size) != 0) {
    ThrowErrno("find a free port");
  }

  // No test uses more at once.
  constexpr size_t kMostHeld = 64;
  static std::deque<int> held;
  held.push_back(probe);
  if (held.size() > kMostHeld) {
    close(held.front());
    held.pop_front();
  }
  return ntohs(address.sin_port);
}

Client::Client(int port) {
  const sockaddr_in address = Loopback(port);
  Connect(AF_INET, &address, sizeof address);
  const int on = 1;
  setsockopt(descriptor_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

Client::Client(const std::string& path) {
  sockaddr_un address = {.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  Connect(AF_UNIX, &address, sizeof address);
}

Client::Client(Client&& other) noexcept { *this = std::move(other); }

Client& Client::operator=(Client&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(received_, other.received_);
  std::swap(taken_, other.taken_);
  return *this;
}

Client::~Client() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Client::Connect(int family, const void* address, size_t size) {
  descriptor_ = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (descriptor_ < 0) ThrowErrno("socket");
  const timeval patience = {.tv_sec = 60};
  setsockopt(descriptor_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
  setsockopt(descriptor_, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  if (TEMP_FAILURE_RETRY(connect(descriptor_, static_cast<const sockaddr*>(address), static_cast<socklen_t>(size))) ==
      0)
    return;
  const int error = errno;
  close(descriptor_);
  ThrowErrno("connect", error);
}

RespValue Client::Call(const std::vector<std::string>& words) {
  Send(EncodeRequest(words));
  return Read();
}

std::string Client::Info(std::string_view field) {
  const std::string text = Call({"INFO", "everything"}).text;
  const std::string label = "\n" + std::string(field) + ":";
  const size_t at = text.find(label);
  if (at == std::string::npos) throw std::runtime_error("INFO has no " + std::string(field) + ": " + text);
  return text.substr(at + label.size(), text.find('\r', at) - at - label.size());
}

void Client::Send(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(descriptor_, bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent < 0) ThrowErrno("send");
    bytes.remove_prefix(static_cast<size_t>(sent));
  }
}

RespValue Client::Read() {
  std::optional<RespValue> reply = TryRead();
  if (!reply) throw std::runtime_error("the server closed the connection");
  return *std::move(reply);
}

std::optional<RespValue> Client::TryRead() {
  while (true) {
    std::string_view rest = std::string_view(received_).substr(taken_);
    std::optional<RespValue> reply = TakeReply(rest);
    taken_ = received_.size() - rest.size();
    if (reply || !Receive()) return reply;
  }
}

std::string Client::ReadToEnd() {
  while (Receive()) {
  }
  return std::exchange(received_, {});
}

bool Client::Receive() {
  received_.erase(0, std::exchange(taken_, 0));
  std::array<char, 65536> bytes;
  const ssize_t count = TEMP_FAILURE_RETRY(recv(descriptor_, bytes.data(), bytes.size(), 0));
  if (count < 0 && errno != ECONNRESET) ThrowErrno("recv");
  if (count > 0) received_.append(bytes.data(), static_cast<size_t>(count));
  return count > 0;
}

}  // namespace hotkv::test
