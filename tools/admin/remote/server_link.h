#pragma once

#include <absl/status/statusor.h>
#include <hiredis/hiredis.h>

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tools/admin/remote/server_url.h"

namespace hotkv::admin {

// Sends commands to a Valkey or Redis server and, if it is part of a cluster, to the nodes that it redirects to.
class ServerLink {
 public:
  struct Answer {
    // Empty unless the server replied with an error.
    std::string error;
    ServerAddress from;
  };

  explicit ServerLink(ServerUrl url) : url_(std::move(url)) {}

  // Fails if no answer came.
  absl::StatusOr<Answer> Send(const std::vector<std::string_view>& words);

 private:
  using Connection = std::unique_ptr<redisContext, decltype(&redisFree)>;

  absl::StatusOr<redisContext*> ConnectTo(const ServerAddress& address);

  ServerUrl url_;
  std::map<ServerAddress, Connection> connections_;
};

}  // namespace hotkv::admin
