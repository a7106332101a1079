#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace hotkv {

// IPv4 is held in its mapped form, ::ffff:a.b.c.d, so that both ways to write an address are one address.
struct IpAddress {
  std::array<uint8_t, 16> bytes{};

  // Takes the address alone: no port, brackets or zone.
  static std::optional<IpAddress> Parse(std::string_view text);
  // Of a socket's peer, which may have a %zone. All zeroes if it has no address.
  static IpAddress OfPeer(std::string_view ip) { return Parse(ip.substr(0, ip.find('%'))).value_or(IpAddress()); }

  bool is_v4() const;
  // Istio's sidecar passes on the connections of a whole mesh from 127.0.0.6, or from ::6.
  bool is_sidecar() const;
  // Behind NAT64, every IPv4 visitor arrives from 64:ff9b::/96. This is that visitor's own address.
  std::optional<IpAddress> BehindNat64() const;
  // With all later bits set to 0.
  IpAddress FirstBits(int count) const;
};

struct IpNetwork {
  IpAddress base;
  // Of the mapped form, so 10.0.0.0/8 has 104.
  int prefix_bits = 128;

  // `10.0.0.0/8`, `fd00::/8`, or one address.
  static std::optional<IpNetwork> Parse(std::string_view text);

  bool Contains(const IpAddress& address) const;
};

// Whoever lists the loopback network means this host, so a sidecar has to be listed apart from that.
bool IsTrustedProxy(const IpAddress& address, std::span<const IpNetwork> trusted);

}  // namespace hotkv
