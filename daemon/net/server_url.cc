#include "daemon/net/server_url.h"

#include <boost/url/encode.hpp>
#include <boost/url/grammar/alpha_chars.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/rfc/pchars.hpp>
#include <optional>
#include <utility>

#include "limiter/base/numbers.h"

namespace hotkv {
namespace {

namespace urls = boost::urls;

// Escapes what a URL cannot hold as it stands, but people write: a host such as [fe80::1%eth0], ::1 or münchen.
std::string EscapedLocation(std::string_view location) {
  const std::string_view address = location.substr(0, location.find('/'));
  std::string_view host = address.ends_with(']') ? address : address.substr(0, address.rfind(':'));
  const std::string_view rest = location.substr(host.size());
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  // Digits too, since Boost 1.81 refuses a name that begins like an IPv4 address.
  return urls::encode(host, urls::grammar::alpha_chars) + urls::encode(rest, urls::pchars + '/');
}

bool ReadUrlNumber(std::string_view text, int least, int most, int& number) {
  const std::optional<int64_t> parsed = ParseInteger(text);
  if (!parsed || *parsed < least || *parsed > most) return false;
  number = static_cast<int>(*parsed);
  return true;
}

}  // namespace

std::string ServerAddress::Show() const {
  return (host.find(':') == std::string::npos ? host : "[" + host + "]") + ":" + std::to_string(port);
}

std::string ServerUrl::Show() const {
  const std::string login = user.empty() && password.empty() ? "" : user + (password.empty() ? ":@" : ":***@");
  return (tls ? "rediss://" : "redis://") + login + address.Show() +
         (database != 0 ? "/" + std::to_string(database) : "");
}

void ServerUrl::UsePassword(std::string_view other) {
  if (std::exchange(is_login_one_word, false)) user = password;
  password = other;
}

absl::StatusOr<ServerUrl> ParseServerUrl(std::string_view text) {
  ServerUrl server = {.tls = text.starts_with("rediss://") || text.starts_with("valkeys://")};
  if (!server.tls && !text.starts_with("redis://") && !text.starts_with("valkey://")) {
    return absl::InvalidArgumentError(
        "write it as redis://[[user]:password@]host[:port][/database], or with rediss:// for TLS");
  }
  text.remove_prefix(text.find("//") + 2);

  // A password may be pasted as it is, with any @, /, ? or # in it. So the login ends only at the last @.
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    const std::string_view login = text.substr(0, at);
    const size_t colon = login.find(':');
    const bool has_user = colon != std::string_view::npos;
    const auto user = urls::make_pct_string_view(login.substr(0, has_user ? colon : 0));
    const auto password = urls::make_pct_string_view(login.substr(has_user ? colon + 1 : 0));
    if (!user || !password) return absl::InvalidArgumentError("a % in the user or password must be written %25");
    server.is_login_one_word = !has_user;
    server.user = user->decode();
    server.password = password->decode();
    text.remove_prefix(at + 1);
  }

  const std::string escaped = "//" + EscapedLocation(text);
  const auto url = urls::parse_relative_ref(escaped);
  // With all else escaped, only the port can be wrong. Boost 1.81 takes the x of host:1x for the start of the path.
  const bool well_formed = url && (url->encoded_path().empty() || url->encoded_path().starts_with('/'));
  if (!well_formed || (url->has_port() && !ReadUrlNumber(url->port(), 1, 65535, server.address.port))) {
    return absl::InvalidArgumentError("the port must be a number from 1 to 65535");
  }
  const std::string path = url->path();
  if (path.size() > 1 && !ReadUrlNumber(path.substr(1), 0, INT32_MAX, server.database)) {
    return absl::InvalidArgumentError("the database must be a number");
  }
  server.address.host = url->host();
  if (server.address.host.empty()) return absl::InvalidArgumentError("the host is missing");
  return server;
}

}  // namespace hotkv
