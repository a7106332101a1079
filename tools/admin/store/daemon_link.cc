#include "tools/admin/store/daemon_link.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>

#include "daemon/control/requests.h"
#include "limiter/base/status_macros.h"
#include "storage/data_dir.h"

namespace hotkv::admin {

absl::StatusOr<DaemonLink> DaemonLink::Connect(const std::filesystem::path& data_dir) {
  ASSIGN_OR_RETURN(const File directory, File::Open(data_dir, O_RDONLY | O_DIRECTORY));
  const std::string socket = DataDir::SocketPath(directory);
  if (faccessat(AT_FDCWD, socket.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES) {
    return absl::PermissionDeniedError(
        fmt::format("only the user that runs hotkvd, or root, may use {}", (data_dir / DataDir::kSocketName).string()));
  }
  if (auto client = BlockingClient::Connect(socket, /*patience_s=*/0); client.ok())
    return DaemonLink(*std::move(client));
  return absl::UnavailableError(
      fmt::format("{} is in use by another hotkv-admin, or by a hotkvd that is starting or stopping: try again later",
                  data_dir.string()));
}

absl::StatusOr<ReplyValue> DaemonLink::Send(std::string_view command) {
  absl::StatusOr<ReplyValue> reply = client_.Send(command);
  if (!reply.ok()) return absl::AbortedError("hotkvd stopped before the work was done: run the command again");
  return reply;
}

absl::StatusOr<std::string> DaemonLink::Ask(const char* request) {
  ASSIGN_OR_RETURN(const ReplyValue reply, Send(EncodeCommand({request})));
  const std::string& text = reply.text;
  if (!reply.is_error()) return text;
  const std::string cause = text.substr(text.find(' ') + 1);
  if (text.starts_with(control::kBusyError)) return absl::UnavailableError("hotkvd is busy: " + cause);
  return absl::AbortedError("hotkvd says: " + cause);
}

}  // namespace hotkv::admin
