#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace hotkv::admin {

struct ServerAddress {
  std::string host;
  int port = 6379;

  std::string Show() const;
  auto operator<=>(const ServerAddress&) const = default;
};

struct ServerUrl {
  ServerAddress address;
  std::string user{};
  std::string password{};
  int database = 0;
};

// redis://[[user]:password@]host[:port][/database]. An error never repeats the URL, which may hold a password.
absl::StatusOr<ServerUrl> ParseServerUrl(std::string_view text);

}  // namespace hotkv::admin
