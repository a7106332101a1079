#include "daemon/http/access.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include "daemon/service/access/permission.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

bool IsAddressOrLocalhost(std::string_view host) {
  host = host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  return host.empty() || EqualsIgnoringCase(host, "localhost") || IpAddress::Parse(host);
}

}  // namespace

bool RequireRole(Exchange& exchange, Role role) {
  Service& service = exchange.site.service();
  // A reload cannot take back what the cluster has been sent.
  if (service.users.empty() || exchange.query.begun()) return true;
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
  const IpAddress& peer = exchange.peer_address;
  const TrustedProxies& proxies = exchange.site.proxies();
  const LoginAttempt attempt = {
      name, std::string_view(pair).substr(written.size() + 1), peer,
      proxies.Contain(peer) ? proxies.VisitorBehind(peer, exchange.request, {}).address : peer};
  auto [outcome, user] =
      service.logins.Try(service.users, attempt, exchange.last_login, service.clock.BootTimeUs(exchange.now));
  if (outcome != Logins::Outcome::kRight) {
    exchange.site.WarnOfClient(exchange.peer, DescribeFailedLogin(outcome));
    if (outcome == Logins::Outcome::kWrong) exchange.Refuse(401, "WRONGPASS wrong user or password", kChallenge);
    if (outcome == Logins::Outcome::kTooMany) exchange.Refuse(429, kTooManyLogins, {{"Retry-After", "1"}});
    return false;
  }
  if (user->role < role) {
    exchange.Refuse(403,
                    fmt::format("NOPERM the role of user {} does not allow {}", Quoted(name), exchange.request.path()));
    return false;
  }
  exchange.memo.user = std::move(user);
  return true;
}

bool RequireLimiter(Exchange& exchange, std::string_view name) {
  if (exchange.scope().Has(name)) return true;
  exchange.Refuse(403, WhyOutOfScope(exchange.memo.user->name, exchange.scope(), name));
  return false;
}

bool RequireGate(Exchange& exchange, std::string_view name) {
  if (exchange.scope().HasGate(name)) return true;
  exchange.Refuse(403, fmt::format("NOPERM User {} has no gate {} that charges only limiters of its list",
                                   exchange.memo.user->name, Quoted(name)));
  return false;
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
