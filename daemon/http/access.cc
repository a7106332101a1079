#include "daemon/http/access.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "limiter/text.h"

namespace hotkv::http {
namespace {

bool IsAddressOrLocalhost(std::string_view host) {
  host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  return host.empty() || EqualsIgnoringCase(host, "localhost") || IpAddress::Parse(host);
}

}  // namespace

bool RequireRole(Exchange& exchange, Role role) {
  const Users& users = exchange.site.service().users;
  if (users.empty()) return true;
  constexpr Request::Field kChallenge = {"WWW-Authenticate", R"(Basic realm="hotkvd", charset="UTF-8")"};
  constexpr std::string_view kScheme = "Basic ";
  const std::string_view given = exchange.request.Only("Authorization");
  std::string pair;
  if (!EqualsIgnoringCase(given.substr(0, kScheme.size()), kScheme) ||
      !absl::Base64Unescape({given.data() + kScheme.size(), given.size() - kScheme.size()}, &pair) ||
      pair.find(':') == std::string::npos) {
    exchange.Refuse(401, "NOAUTH give a user and password, by HTTP's Basic scheme", kChallenge);
    return false;
  }

  const std::string_view written = std::string_view(pair).substr(0, pair.find(':'));
  const std::string_view name = written.empty() ? kDefaultUser : written;
  const std::optional<Role> held = users.Authenticate(name, std::string_view(pair).substr(written.size() + 1));
  if (!held) {
    // The name is left out: it is often a password in the wrong place.
    exchange.site.WarnOfClient(exchange.peer, "gave a wrong user or password");
    exchange.Refuse(401, "WRONGPASS wrong user or password", kChallenge);
  } else if (*held < role) {
    exchange.Refuse(403,
                    fmt::format("NOPERM the role of user {} does not allow {}", Quoted(name), exchange.request.path()));
  }
  exchange.user = name;
  exchange.role = held.value_or(Role::kRead);
  return held && *held >= role;
}

bool RequireNoBrowser(Exchange& exchange) {
  if (!exchange.request.Has("Origin")) return true;
  exchange.Refuse(403, "DENIED a web page may not charge a limiter, and this request has an Origin header");
  return false;
}

bool RequireLocalName(Exchange& exchange) {
  const std::string_view host = exchange.request.Only("Host");
  if (exchange.site.service().Serves(/*same_host=*/false) || IsAddressOrLocalhost(host)) return true;
  exchange.Refuse(403, fmt::format("DENIED in protected mode keys are shown only at localhost or an IP address, not at "
                                   "{}: use one of those, or add a [[user]] to the config file",
                                   Quoted(host)));
  return false;
}

}  // namespace hotkv::http
