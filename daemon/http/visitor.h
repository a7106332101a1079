// Who a request to a gate is from, and what they asked of the site.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/http/request.h"
#include "daemon/rules/declared_gate.h"

namespace hotkv::http {

struct VisitorAddress {
  IpAddress address;
  // The visitor's own could not be read, and this is the nearest that is known.
  bool in_doubt = false;
  // The proxy has named no visitor at all.
  bool unnamed = false;
};

class TrustedProxies {
 public:
  TrustedProxies() = default;
  // The config has checked the networks.
  explicit TrustedProxies(const std::vector<std::string>& networks);

  bool Contain(const IpAddress& address) const;
  // `peer` is trusted.
  VisitorAddress VisitorBehind(const IpAddress& peer, const Request& request, const AddressSource& source) const;

 private:
  // Each proxy appends whom it heard from, so a list is believed from its end for as long as a trusted proxy wrote it.
  // Empty if the request has no such header.
  std::optional<VisitorAddress> FollowHops(const IpAddress& peer, const Request& request, bool forwarded) const;

  std::vector<IpNetwork> networks_;
};

// Some proxies add the port, as 203.0.113.7:4711 or [2001:db8::1]:4711, and a link-local address has its %zone.
std::optional<IpAddress> ParseHop(std::string_view text);

// Sets the visit's method, target and host. For Envoy, the request is one to /gate/NAME.
void ReadRequestLine(const Request& request, Proxy proxy, rules::Visit& visit);

// Where the proxy should have sent what is missing, as in " in X-Forwarded-Uri". Empty for any other fault.
std::string_view PlaceOfMissing(Proxy proxy, rules::Fault fault);

}  // namespace hotkv::http
