#include "daemon/net/hub.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "daemon/net/address.h"
#include "daemon/net/connection.h"
#include "daemon/net/handshake_thread.h"
#include "limiter/base/status_macros.h"

namespace hotkv {
namespace {

constexpr int kBacklog = 4096;
constexpr uint64_t kTickMs = 1000;

absl::Status CannotListen(const std::string& where, int error) {
  return absl::UnavailableError("cannot listen on " + where + ": " + uv_strerror(error));
}

// A killed process leaves its socket file behind.
void RemoveIfStale(const std::string& path) {
  struct stat file{};
  if (lstat(path.c_str(), &file) != 0 || !S_ISSOCK(file.st_mode)) return;
  sockaddr_un address = {.sun_family = AF_UNIX, .sun_path = {}};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 && errno == ECONNREFUSED) {
    unlink(path.c_str());
  }
  close(probe);
}

}  // namespace

std::optional<InheritedSocket> InheritedSocket::Of(int descriptor) {
  int listens = 0;
  socklen_t size = sizeof listens;
  if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) != 0 || listens == 0) return std::nullopt;
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  size = sizeof storage;
  getsockname(descriptor, address, &size);
  if (address->sa_family == AF_UNIX) return {{descriptor, 0, reinterpret_cast<sockaddr_un*>(address)->sun_path}};
  return {{descriptor, PortOf(address), AddressText(address)}};
}

struct Hub::Listener {
  Listener(Hub& owner, uv_handle_type type, const TlsContext* context, ProtocolFactory make_protocol)
      : hub(owner), socket(MakeSocket(owner.loop_.uv(), type, this)), tls(context), factory(std::move(make_protocol)) {}

  Hub& hub;
  Handle<Socket> socket;
  const TlsContext* tls;
  ProtocolFactory factory;
  // libuv holds a connection for us, and offers no other until that one is accepted.
  bool paused = false;
};

Hub::Hub(Loop& loop, std::function<void(const std::string&)> warn)
    : loop_(loop), warn_(std::move(warn)), read_buffer_(std::make_unique<std::array<char, kReadBytes>>()) {}

Hub::~Hub() { CloseAll(); }

absl::StatusOr<std::string> Hub::ListenTcp(const std::string& host, int port, const TlsContext* tls,
                                           ProtocolFactory factory) {
  uv_getaddrinfo_t lookup{};
  const addrinfo hints = {.ai_flags = AI_NUMERICSERV, .ai_family = AF_UNSPEC, .ai_socktype = SOCK_STREAM};
  const int result = uv_getaddrinfo(loop_.uv(), &lookup, nullptr, host.c_str(), std::to_string(port).c_str(), &hints);
  if (result != 0) return CannotListen("'" + host + "'", result);
  const std::unique_ptr<addrinfo, decltype(&uv_freeaddrinfo)> found(lookup.addrinfo, uv_freeaddrinfo);

  auto listener = std::make_unique<Listener>(*this, UV_TCP, tls, std::move(factory));
  // IPv6 only, so that "::" and "0.0.0.0" can both be listed.
  const int bound =
      uv_tcp_bind(&listener->socket->tcp, found->ai_addr, found->ai_family == AF_INET6 ? UV_TCP_IPV6ONLY : 0);
  std::string where = AddressText(found->ai_addr);
  RETURN_IF_ERROR(Listen(std::move(listener), bound, where));
  return where;
}

absl::Status Hub::ListenUnix(const std::string& path, mode_t permissions, ProtocolFactory factory) {
  // libuv would cut a long path short, and listen there.
  if (path.size() >= sizeof(sockaddr_un::sun_path)) return CannotListen(path, UV_ENAMETOOLONG);
  RemoveIfStale(path);
  auto listener = std::make_unique<Listener>(*this, UV_NAMED_PIPE, nullptr, std::move(factory));
  int bound = uv_pipe_bind(&listener->socket->pipe, path.c_str());
  // libuv reports a missing directory as "permission denied".
  const std::string directory = path.substr(0, path.rfind('/') + 1) + ".";
  if (bound == UV_EACCES && access(directory.c_str(), F_OK) != 0) bound = uv_translate_sys_error(errno);
  // Nobody can connect before the socket listens, so the permissions are in time.
  if (bound == 0 && chmod(path.c_str(), permissions) != 0) bound = uv_translate_sys_error(errno);
  return Listen(std::move(listener), bound, path);
}

absl::Status Hub::Listen(std::unique_ptr<Listener> listener, int bind_result, const std::string& where) {
  const auto on_connection = [](uv_stream_t* stream, int status) {
    Listener& self = *static_cast<Listener*>(stream->data);
    if (status == 0) return self.hub.OnConnection(self);
    self.hub.Warn(std::string("cannot accept a connection: ") + uv_strerror(status));
  };
  // Started now, so that a machine without room for a thread fails the start and no client.
  if (listener->tls != nullptr) ExpectTls();
  const int result = bind_result != 0 ? bind_result : uv_listen(&listener->socket->stream, kBacklog, on_connection);
  if (result != 0) return CannotListen(where, result);
  listeners_.push_back(std::move(listener));
  return absl::OkStatus();
}

absl::Status Hub::Inherit(const InheritedSocket& socket, const TlsContext* tls, ProtocolFactory factory) {
  const bool is_tcp = socket.port != 0;
  auto listener = std::make_unique<Listener>(*this, is_tcp ? UV_TCP : UV_NAMED_PIPE, tls, std::move(factory));
  const int opened = is_tcp ? uv_tcp_open(&listener->socket->tcp, socket.descriptor)
                            : uv_pipe_open(&listener->socket->pipe, socket.descriptor);
  return Listen(std::move(listener), opened, socket.address);
}

void Hub::StopListening() {
  // A connection that libuv holds has left the system's queue, so no later daemon would get it.
  ResumeAccepting();
  listeners_.clear();
}

bool Hub::Drain(bool insists) {
  bool all_over = true;
  for (const auto& [connection, owner] : connections_) all_over &= connection->Drain(insists);
  return all_over;
}

void Hub::ExpectTls() {
  if (takers_) return takers_->expect_tls();
  handshakes();
}

HandshakeThread& Hub::handshakes() {
  if (!handshakes_) handshakes_ = std::make_unique<HandshakeThread>([this] { loop_.Wake(); });
  return *handshakes_;
}

void Hub::CloseAll() {
  for (const auto& [connection, owner] : connections_) connection->Abort();
  RunWoken();
}

void Hub::FlushAndCloseAll() {
  constexpr uint64_t kPatienceMs = 3000;
  for (const auto& [connection, owner] : connections_) connection->Close();
  loop_.UpdateClock();
  loop_.Run([this, deadline_ms = uv_now(loop_.uv()) + kPatienceMs]() -> uint64_t {
    const bool busy = RunDeferred();
    if (connections_.empty() || uv_now(loop_.uv()) >= deadline_ms) loop_.Stop();
    return busy ? 0 : 100;
  });
  CloseAll();
}

void Hub::OnConnection(Listener& listener) {
  listener.paused = ++accepts_this_turn_ >= kAcceptsPerTurn;
  if (!listener.paused) Accept(listener);
}

void Hub::ResumeAccepting() {
  accepts_this_turn_ = 0;
  for (const std::unique_ptr<Listener>& listener : listeners_) {
    if (std::exchange(listener->paused, false)) Accept(*listener);
  }
}

void Hub::ResumeHandshakes() {
  for (const std::shared_ptr<Handshake>& handshake : handshakes_->TakeFinished()) {
    if (handshake->owner != nullptr) handshake->owner->AfterHandshakeStep();
  }
}

void Hub::Accept(const Listener& listener) {
  Handle<Socket> socket = MakeSocket(loop_.uv(), listener.socket->handle.type, nullptr);
  const size_t count = takers_ ? takers_->count_connections() : connections_.size();
  if (uv_accept(&listener.socket->stream, &socket->stream) != 0 || count >= limits_.max_connections) {
    counters_.dropped += 1;
    return;
  }
  if (!takers_) return Add(std::make_unique<Connection>(*this, std::move(socket), listener.tls, listener.factory));

  // A handle belongs to its loop, and closes its descriptor with it.
  int own = -1;
  uv_fileno(&socket->handle, &own);
  const int descriptor = fcntl(own, F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return counters_.dropped += 1;
  takers_->take({descriptor, socket->handle.type == UV_TCP,
                 listener.tls != nullptr ? std::optional(*listener.tls) : std::nullopt, listener.factory});
}

void Hub::Adopt(const Accepted& accepted) {
  Handle<Socket> socket = MakeSocket(loop_.uv(), accepted.is_tcp ? UV_TCP : UV_NAMED_PIPE, nullptr);
  const int descriptor = accepted.descriptor;
  if ((accepted.is_tcp ? uv_tcp_open(&socket->tcp, descriptor) : uv_pipe_open(&socket->pipe, descriptor)) != 0) {
    close(descriptor);
    counters_.dropped += 1;
    counters_.closed += 1;
    return;
  }
  Add(std::make_unique<Connection>(*this, std::move(socket), accepted.tls ? &*accepted.tls : nullptr,
                                   accepted.factory));
}

void Hub::Add(std::unique_ptr<Connection> connection) {
  Connection* key = connection.get();
  connections_.emplace(key, std::move(connection));
}

bool Hub::RunDeferred() {
  if (const uint64_t now_ms = uv_now(loop_.uv()); now_ms >= next_tick_ms_) {
    next_tick_ms_ = now_ms + kTickMs;
    for (const auto& [connection, owner] : connections_) connection->Tick(now_ms);
  }
  if (accepts_this_turn_ > 0) ResumeAccepting();
  if (handshakes_) ResumeHandshakes();
  return RunWoken();
}

bool Hub::RunWoken() {
  if (deferred_.empty()) return false;
  for (Connection* connection : std::exchange(deferred_, {})) {
    if (connection->aborted()) {
      connections_.erase(connection);
      counters_.closed += 1;
    } else {
      connection->Resume();
    }
  }
  return !deferred_.empty();
}

// A hub can close only its own connections. So half of the cap is split among the hubs, and they share the other half.
bool Hub::HoldsTooMuch() const {
  if (siblings_.empty()) return claimed_bytes_ > limits_.max_buffered_bytes;
  const size_t shared = limits_.max_buffered_bytes / 2;
  const uint64_t own = shared / siblings_.size();
  if (claimed_bytes_ <= own) return false;
  size_t beyond_own = 0;
  for (const Hub* hub : siblings_) beyond_own += std::max<uint64_t>(hub->claimed_bytes_, own) - own;
  return beyond_own > shared;
}

void Hub::CountBuffers(size_t before, size_t after) {
  claimed_bytes_ += after - before;
  while (after > before && HoldsTooMuch()) {
    Connection& largest = *std::ranges::max_element(connections_, {}, [](const auto& entry) {
                             return entry.first->buffered_bytes();
                           })->first;
    const size_t held = largest.buffered_bytes();
    counters_.evicted += 1;
    largest.Abort();
    Warn("closed " + largest.peer().address + ", which held " + std::to_string(held) +
         " bytes when all clients together held too many");
  }
  buffered_bytes_ += claimed_bytes_ - buffered_bytes_;
}

}  // namespace hotkv
