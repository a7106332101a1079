#include "daemon/http/visitor.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <openssl/sha.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <stdexcept>

#include "limiter/text.h"

namespace hotkv::http {
namespace {

std::string_view WithoutBlanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

// Some proxies add the port, as 203.0.113.7:4711 or [2001:db8::1]:4711, and a link-local address has its %zone.
std::optional<IpAddress> ParseHop(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (const size_t colon = text.find(':'); colon == text.rfind(':')) {
    text = text.substr(0, colon);
  }
  return IpAddress::Parse(text.substr(0, text.find('%')));
}

// Behind NAT64, every IPv4 visitor arrives from this one /64.
bool IsTranslatedV4(const IpAddress& address) {
  constexpr std::array<uint8_t, 12> kWellKnownPrefix = {0x00, 0x64, 0xFF, 0x9B};
  return std::equal(kWellKnownPrefix.begin(), kWellKnownPrefix.end(), address.bytes.begin());
}

}  // namespace

TrustedProxies::TrustedProxies(const std::vector<std::string>& networks) {
  for (const std::string& network : networks) networks_.push_back(IpNetwork::Parse(network).value());
}

bool TrustedProxies::Contain(const IpAddress& address) const {
  return std::ranges::any_of(networks_, [&](const IpNetwork& network) { return network.Contains(address); });
}

IpAddress TrustedProxies::VisitorBehind(const IpAddress& peer, const Request& request) const {
  IpAddress visitor = peer;
  for (size_t index = request.field_count(); index-- > 0;) {
    auto [name, hops] = request.field(index);
    if (!EqualsIgnoringCase(name, "X-Forwarded-For")) continue;
    for (size_t comma = 0; comma != std::string_view::npos; hops = hops.substr(0, comma)) {
      comma = hops.rfind(',');
      const std::optional<IpAddress> hop = ParseHop(WithoutBlanks(hops.substr(comma + 1)));
      // What lies before a hop that cannot be read may be anyone's.
      if (!hop) return visitor;
      visitor = *hop;
      if (!Contain(visitor)) return visitor;
    }
  }
  return visitor;
}

std::string_view AddressKey(const IpAddress& address, KeyRoom& room) {
  char* end = room.data();
  if (address.is_v4() || IsTranslatedV4(address)) {
    // inet_ntop would call sprintf, which takes longer than the check.
    for (size_t i = 12; i < 16; ++i) {
      end = std::to_chars(end, end + 3, address.bytes[i]).ptr;
      *end++ = '.';
    }
    return {room.data(), end - 1};
  }
  IpAddress network;
  std::copy_n(address.bytes.begin(), 8, network.bytes.begin());
  inet_ntop(AF_INET6, network.bytes.data(), room.data(), INET6_ADDRSTRLEN);
  return {room.data(), PutBytes(end + std::strlen(end), "/64")};
}

std::string_view DigestKey(std::string_view value, KeyRoom& room) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  if (SHA256(reinterpret_cast<const unsigned char*>(value.data()), value.size(), digest.data()) == nullptr) {
    throw std::runtime_error("OpenSSL cannot compute SHA-256");
  }
  return {room.data(), fmt::format_to(room.data(), "sha256:{:02x}", fmt::join(digest, ""))};
}

}  // namespace hotkv::http
