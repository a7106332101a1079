#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace hotkv {

struct ServerAddress {
  std::string host;
  int port = 6379;

  std::string Show() const;
  auto operator<=>(const ServerAddress&) const = default;
};

struct ServerUrl {
  // Without the password.
  std::string Show() const;

  ServerAddress address{};
  std::string user{};
  std::string password{};
  int database = 0;
  bool tls = false;
};

// redis://[[user]:password@]host[:port][/database], or rediss://. An error never repeats the URL, which may hold a
// password.
absl::StatusOr<ServerUrl> ParseServerUrl(std::string_view text);

}  // namespace hotkv
