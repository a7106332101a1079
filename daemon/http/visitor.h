// Who a request to a gate is from.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/ip_address.h"
#include "daemon/http/request.h"

namespace hotkv::http {

class TrustedProxies {
 public:
  TrustedProxies() = default;
  // The config has checked the networks.
  explicit TrustedProxies(const std::vector<std::string>& networks);

  bool Contain(const IpAddress& address) const;
  // `peer` is trusted. Each proxy appends to X-Forwarded-For whom it heard from, so the list is believed from its end
  // for as long as a trusted proxy wrote it.
  IpAddress VisitorBehind(const IpAddress& peer, const Request& request) const;

 private:
  std::vector<IpNetwork> networks_;
};

// Holds a key that is not in the request as it stands. Both functions return a view of it.
using KeyRoom = std::array<char, 80>;

// `203.0.113.7`, or `2001:db8:1:2::/64`, since one subscriber has a whole /64 to choose from.
std::string_view AddressKey(const IpAddress& address, KeyRoom& room);
// `sha256:` and 64 hex digits.
std::string_view DigestKey(std::string_view value, KeyRoom& room);

}  // namespace hotkv::http
