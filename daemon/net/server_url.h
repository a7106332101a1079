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
  bool has_sure_password() const { return !password.empty() && !is_login_one_word; }
  // For a password that comes from a file or a variable. A login of one word then names the user.
  void UsePassword(std::string_view other);

  ServerAddress address{};
  std::string user{};
  std::string password{};
  int database = 0;
  bool tls = false;
  // As in redis://word@host.
  bool is_login_one_word = false;
};

// redis://[[user]:password@]host[:port][/database], or rediss://. An error never repeats the URL, which may hold a
// password.
absl::StatusOr<ServerUrl> ParseServerUrl(std::string_view text);

}  // namespace hotkv
