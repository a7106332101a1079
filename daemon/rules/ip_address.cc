#include "daemon/rules/ip_address.h"

#include <arpa/inet.h>

#include <algorithm>

#include "limiter/base/numbers.h"

namespace hotkv {
namespace {

constexpr std::array<uint8_t, 12> kMappedPrefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
constexpr std::array<uint8_t, 12> kNat64Prefix = {0x00, 0x64, 0xFF, 0x9B};

}  // namespace

std::optional<IpAddress> IpAddress::Parse(std::string_view text) {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.find('\0') != std::string_view::npos) return std::nullopt;
  text.copy(terminated.data(), text.size());
  IpAddress address;
  std::ranges::copy(kMappedPrefix, address.bytes.begin());
  const bool valid = inet_pton(AF_INET, terminated.data(), &address.bytes[kMappedPrefix.size()]) == 1 ||
                     inet_pton(AF_INET6, terminated.data(), address.bytes.data()) == 1;
  return valid ? std::optional(address) : std::nullopt;
}

bool IpAddress::is_v4() const { return std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes.begin()); }

bool IpAddress::is_sidecar() const {
  return bytes.back() == 6 && (bytes == Parse("127.0.0.6").value().bytes || bytes == Parse("::6").value().bytes);
}

std::optional<IpAddress> IpAddress::BehindNat64() const {
  if (!std::equal(kNat64Prefix.begin(), kNat64Prefix.end(), bytes.begin())) return std::nullopt;
  IpAddress own = *this;
  std::ranges::copy(kMappedPrefix, own.bytes.begin());
  return own;
}

IpAddress IpAddress::FirstBits(int count) const {
  IpAddress kept = *this;
  for (uint8_t& byte : kept.bytes) {
    byte &= static_cast<uint8_t>(0xFF00 >> std::clamp(count, 0, 8));
    count -= 8;
  }
  return kept;
}

std::optional<IpNetwork> IpNetwork::Parse(std::string_view text) {
  const size_t slash = text.find('/');
  const std::optional<IpAddress> base = IpAddress::Parse(text.substr(0, slash));
  if (!base) return std::nullopt;
  if (slash == std::string_view::npos) return IpNetwork{*base};
  const int64_t width = text.find(':') == std::string_view::npos ? 32 : 128;
  const int64_t bits = ParseInteger(text.substr(slash + 1)).value_or(-1);
  if (bits < 0 || bits > width) return std::nullopt;
  return IpNetwork{*base, static_cast<int>(128 - width + bits)};
}

bool IpNetwork::Contains(const IpAddress& address) const {
  // ::/0 covers the mapped range too, but whoever writes it means IPv6.
  if (address.is_v4() != base.is_v4()) return false;
  const auto whole = static_cast<size_t>(prefix_bits / 8);
  const int rest = prefix_bits % 8;
  return std::equal(base.bytes.data(), base.bytes.data() + whole, address.bytes.data()) &&
         (rest == 0 || (base.bytes[whole] ^ address.bytes[whole]) >> (8 - rest) == 0);
}

bool IsTrustedProxy(const IpAddress& address, std::span<const IpNetwork> trusted) {
  constexpr int kLoopbackBits = 96 + 8;
  return std::ranges::any_of(trusted, [&](const IpNetwork& network) {
    return network.Contains(address) && (network.prefix_bits != kLoopbackBits || !address.is_sidecar());
  });
}

}  // namespace hotkv
