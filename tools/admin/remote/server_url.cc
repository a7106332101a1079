#include "tools/admin/remote/server_url.h"

#include <charconv>
#include <optional>

#include "limiter/numbers.h"

namespace hotkv::admin {
namespace {

std::optional<std::string> PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t at = 0; at < text.size(); ++at) {
    auto byte = static_cast<unsigned char>(text[at]);
    if (byte == '%') {
      const std::string_view digits = text.substr(at + 1, 2);
      if (digits.size() < 2 || std::from_chars(digits.begin(), digits.end(), byte, 16).ptr != digits.end()) {
        return std::nullopt;
      }
      at += 2;
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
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

absl::StatusOr<ServerUrl> ParseServerUrl(std::string_view text) {
  if (text.starts_with("rediss://") || text.starts_with("valkeys://")) {
    return absl::InvalidArgumentError("TLS is not supported: go through a tunnel, and use redis://");
  }
  if (!text.starts_with("redis://") && !text.starts_with("valkey://")) {
    return absl::InvalidArgumentError("write it as redis://[[user]:password@]host[:port][/database]");
  }
  text.remove_prefix(text.find("//") + 2);
  ServerUrl url;
  if (const size_t at = text.rfind('@'); at != std::string_view::npos) {
    const std::string_view login = text.substr(0, at);
    const size_t colon = login.find(':');
    const bool has_user = colon != std::string_view::npos;
    const std::optional<std::string> user = PercentDecoded(login.substr(0, has_user ? colon : 0));
    const std::optional<std::string> password = PercentDecoded(login.substr(has_user ? colon + 1 : 0));
    if (!user || !password) return absl::InvalidArgumentError("a % in the user or password must be written %25");
    url.user = *user;
    url.password = *password;
    text.remove_prefix(at + 1);
  }
  if (const size_t slash = text.find('/'); slash != std::string_view::npos) {
    if (slash + 1 < text.size() && !ReadUrlNumber(text.substr(slash + 1), 0, INT32_MAX, url.database)) {
      return absl::InvalidArgumentError("the database must be a number");
    }
    text = text.substr(0, slash);
  }
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
    if (!ReadUrlNumber(text.substr(colon + 1), 1, 65535, url.address.port)) {
      return absl::InvalidArgumentError("the port must be a number from 1 to 65535");
    }
    text = text.substr(0, colon);
  }
  url.address.host = text.starts_with('[') && text.ends_with(']') ? text.substr(1, text.size() - 2) : text;
  if (url.address.host.empty()) return absl::InvalidArgumentError("the host is missing");
  return url;
}

}  // namespace hotkv::admin
