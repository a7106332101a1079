// ping, for a container's health check. It reads no config file: a bad one must not get a healthy daemon restarted.
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "daemon/net/server_url.h"
#include "limiter/base/status_macros.h"
#include "storage/data_dir.h"
#include "tools/admin/blocking_client.h"
#include "tools/admin/commands.h"

namespace hotkv::admin {
namespace {

constexpr int kPingPatienceS = 3;

class Pinger {
 public:
  Pinger(absl::StatusOr<BlockingClient> client, std::string place)
      : client_(std::move(client)), place_(std::move(place)) {}

  absl::Status LogIn(const std::string& user, const std::string& password) {
    const absl::StatusOr<std::string> reply = Ask({"AUTH", user.empty() ? "default" : user, password});
    return !reply.ok() || *reply == "OK" ? reply.status() : Refusal(*reply);
  }

  // What to tell the user, if it is ready.
  absl::StatusOr<std::string> Ping() {
    absl::StatusOr<std::string> reply = Ask({"PING"});
    if (!reply.ok() || *reply == "PONG") return reply;
    if (reply->starts_with("NOAUTH")) return "It answers. Only with a password does it say whether it is ready.";
    return Refusal(*reply);
  }

  // Redis has the same port by default, and the same answer to PING.
  bool IsAnotherProgram() {
    const std::string info = Ask({"INFO", "server"}).value_or("");
    return info.starts_with("# Server") && info.find("hotkv_version:") == std::string::npos;
  }

 private:
  absl::StatusOr<std::string> Ask(std::initializer_list<std::string_view> words) {
    const absl::StatusOr<ReplyValue> reply = client_.ok() ? client_->Ask(words) : client_.status();
    if (reply.ok()) return reply->text;
    return absl::AbortedError("no answer from hotkvd at " + place_ + ": " + std::string(reply.status().message()));
  }
  absl::Status Refusal(const std::string& reply) const {
    return absl::AbortedError(fmt::format("hotkvd at {} says: {}", place_, reply));
  }

  absl::StatusOr<BlockingClient> client_;
  std::string place_;
};

// That socket needs no password, and exists from when the store is loaded.
absl::StatusOr<std::string> PingDataDir(const std::string& data_dir) {
  const absl::StatusOr<File> directory = File::Open(data_dir, O_RDONLY | O_DIRECTORY);
  if (!directory.ok()) return absl::AbortedError(directory.status().message());
  if (const std::string socket = DataDir::SocketPath(*directory); access(socket.c_str(), F_OK) == 0) {
    return Pinger(BlockingClient::Connect(socket, kPingPatienceS), data_dir).Ping();
  }
  return absl::AbortedError(fmt::format("no hotkvd is ready in {}: none runs there, or it is still loading", data_dir));
}

absl::StatusOr<std::string> PingServer(ServerUrl url) {
  if (url.tls) return absl::InvalidArgumentError("ping has no TLS: give it --data-dir, or ask /readyz over HTTP");
  if (const char* password = std::getenv("REDISCLI_AUTH");
      password != nullptr && *password != '\0' && !url.has_sure_password())
    url.UsePassword(password);
  Pinger pinger(BlockingClient::Connect(url.address, kPingPatienceS), url.address.Show());
  if (!url.password.empty()) RETURN_IF_ERROR(pinger.LogIn(url.user, url.password));
  absl::StatusOr<std::string> answer = pinger.Ping();
  if (!answer.ok() || !pinger.IsAnotherProgram()) return answer;
  return absl::AbortedError(fmt::format("the server at {} is not hotkvd: is Redis running there?", url.address.Show()));
}

}  // namespace

absl::Status Ping(const CommonOptions& common, const PingOptions& options) {
  const ServerUrl url =
      common.server.url.empty() ? ServerUrl{options.address} : ParseServerUrl(common.server.url).value();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(options.wait_seconds);
  while (true) {
    const absl::StatusOr<std::string> answer = common.data_dir.empty() ? PingServer(url) : PingDataDir(common.data_dir);
    if (answer.ok()) fmt::print("{}\n", *answer);
    if (answer.ok() || std::chrono::steady_clock::now() >= deadline) return answer.status();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
}

}  // namespace hotkv::admin
