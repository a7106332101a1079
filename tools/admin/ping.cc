// ping, for a container's health check. It reads no config file: a bad one must not get a healthy daemon restarted.
#include <fcntl.h>
#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>

#include "daemon/net/server_url.h"
#include "storage/data_dir.h"
#include "tools/admin/commands.h"

namespace hotkv::admin {
namespace {

constexpr timeval kPingPatience = {.tv_sec = 3};

// One connection, which takes its context along.
class Pinger {
 public:
  Pinger(redisContext* context, std::string place) : context_(context, redisFree), place_(std::move(place)) {
    if (context->err == 0) redisSetTimeout(context, kPingPatience);
  }

  absl::Status LogIn(const std::string& user, const std::string& password) {
    const absl::StatusOr<std::string> reply = Ask({"AUTH", user.empty() ? "default" : user.c_str(), password.c_str()});
    return !reply.ok() || *reply == "OK" ? reply.status() : Refusal(*reply);
  }

  absl::Status Ping() {
    const absl::StatusOr<std::string> reply = Ask({"PING"});
    if (!reply.ok()) return reply.status();
    if (*reply != "PONG" && !reply->starts_with("NOAUTH")) return Refusal(*reply);
    fmt::print("{}\n", *reply == "PONG" ? "PONG" : "It answers. Only with a password does it say whether it is ready.");
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::string> Ask(std::vector<const char*> words) {
    const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
        static_cast<redisReply*>(
            redisCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(), nullptr)),
        freeReplyObject);
    if (reply != nullptr) return std::string(reply->str, reply->len);
    const std::string cause =
        errno == EAGAIN ? fmt::format("it was silent for {} s", kPingPatience.tv_sec) : context_->errstr;
    return absl::AbortedError(fmt::format("no answer from hotkvd at {}: {}", place_, cause));
  }
  absl::Status Refusal(const std::string& reply) const {
    return absl::AbortedError(fmt::format("hotkvd at {} says: {}", place_, reply));
  }

  std::unique_ptr<redisContext, decltype(&redisFree)> context_;
  std::string place_;
};

// That socket needs no password, and exists from when the store is loaded.
absl::Status PingDataDir(const std::string& data_dir) {
  const absl::StatusOr<File> directory = File::Open(data_dir, O_RDONLY | O_DIRECTORY);
  if (!directory.ok()) return absl::AbortedError(directory.status().message());
  return Pinger(redisConnectUnixWithTimeout(DataDir::SocketPath(*directory).c_str(), kPingPatience), data_dir).Ping();
}

absl::Status PingUrl(const std::string& text) {
  absl::StatusOr<ServerUrl> url = ParseServerUrl(text);
  if (!url.ok()) return url.status();
  if (url->tls) return absl::InvalidArgumentError("ping has no TLS: give it --data-dir, or ask /readyz over HTTP");
  if (const char* password = std::getenv("REDISCLI_AUTH"); password != nullptr && url->password.empty())
    url->password = password;
  const ServerAddress& address = url->address;
  Pinger pinger(redisConnectWithTimeout(address.host.c_str(), address.port, kPingPatience), address.Show());
  const absl::Status login = url->password.empty() ? absl::OkStatus() : pinger.LogIn(url->user, url->password);
  return login.ok() ? pinger.Ping() : login;
}

}  // namespace

absl::Status Ping(const CommonOptions& common, const std::string& port) {
  // hiredis uses write(), which raises the signal if the daemon has closed the connection.
  std::signal(SIGPIPE, SIG_IGN);
  if (!common.data_dir.empty()) return PingDataDir(common.data_dir);
  return PingUrl(common.server.url.empty() ? "redis://127.0.0.1:" + port : common.server.url);
}

}  // namespace hotkv::admin
