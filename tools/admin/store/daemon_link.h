#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <utility>

#include "tools/admin/blocking_client.h"

namespace hotkv::admin {

// A connection to the daemon that runs in a data directory. daemon/control/requests.h says what may be asked.
class DaemonLink {
 public:
  // For a directory whose lock is taken. Unavailable if what holds it does not listen.
  static absl::StatusOr<DaemonLink> Connect(const std::filesystem::path& data_dir);

  // Waits for the reply, however long the work takes.
  absl::StatusOr<std::string> Ask(const char* request);
  // After kSessionRequest: any command, whose reply may be an error.
  absl::StatusOr<ReplyValue> Send(std::string_view command);

 private:
  explicit DaemonLink(BlockingClient client) : client_(std::move(client)) {}

  BlockingClient client_;
};

}  // namespace hotkv::admin
