#include "tools/admin/store/daemon_link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "daemon/control/requests.h"
#include "storage/data_dir.h"

namespace hotkv::admin {

void DaemonLink::Free::operator()(redisContext* context) const { redisFree(context); }

absl::StatusOr<DaemonLink> DaemonLink::Connect(const std::filesystem::path& data_dir) {
  const absl::StatusOr<File> directory = File::Open(data_dir, O_RDONLY | O_DIRECTORY);
  if (!directory.ok()) return directory.status();
  const std::string socket = DataDir::SocketPath(*directory);
  if (faccessat(AT_FDCWD, socket.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES) {
    return absl::PermissionDeniedError(
        fmt::format("only the user that runs hotkvd, or root, may use {}", (data_dir / DataDir::kSocketName).string()));
  }
  DaemonLink link(redisConnectUnix(socket.c_str()));
  if (link.context_ != nullptr && link.context_->err == 0) return link;
  return absl::UnavailableError(
      fmt::format("{} is in use by another hotkv-admin, or by a hotkvd that is starting or stopping: try again later",
                  data_dir.string()));
}

absl::StatusOr<std::string> DaemonLink::Ask(const char* request) {
  // hiredis uses write(), which raises the signal if the daemon is gone. For `dump | head` the signal is right.
  const auto on_broken_pipe = std::signal(SIGPIPE, SIG_IGN);
  const std::unique_ptr<redisReply, decltype(&freeReplyObject)> reply(
      static_cast<redisReply*>(redisCommandArgv(context_.get(), 1, &request, nullptr)), freeReplyObject);
  std::signal(SIGPIPE, on_broken_pipe);
  if (reply == nullptr) return absl::AbortedError("hotkvd stopped before the work was done: run the command again");
  std::string text(reply->str, reply->len);
  if (reply->type != REDIS_REPLY_ERROR) return text;
  const std::string cause = text.substr(text.find(' ') + 1);
  if (text.starts_with(control::kBusyError)) return absl::UnavailableError("hotkvd is busy: " + cause);
  return absl::AbortedError("hotkvd says: " + cause);
}

}  // namespace hotkv::admin
