#pragma once

#include <absl/status/statusor.h>
#include <sys/socket.h>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "daemon/net/server_url.h"
#include "daemon/resp/reply_reader.h"
#include "storage/file.h"

namespace hotkv::admin {

// Sends one command at a time to a daemon, without an event loop. An error's message is only its cause.
class BlockingClient {
 public:
  // Connecting, writing and reading may each take `patience_s`, or for ever if that is 0.
  static absl::StatusOr<BlockingClient> Connect(const ServerAddress& address, int patience_s);
  static absl::StatusOr<BlockingClient> Connect(const std::string& unix_socket, int patience_s);

  absl::StatusOr<ReplyValue> Ask(std::initializer_list<std::string_view> words) { return Send(EncodeCommand(words)); }
  absl::StatusOr<ReplyValue> Send(std::string_view request);

 private:
  static absl::StatusOr<BlockingClient> Connect(const sockaddr* address, socklen_t size, int patience_s);
  BlockingClient(File socket, int patience_s) : socket_(std::move(socket)), patience_s_(patience_s) {}
  absl::Status ExplainErrno() const;

  File socket_;
  int patience_s_;
};

}  // namespace hotkv::admin
