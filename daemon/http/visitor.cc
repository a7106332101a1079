#include "daemon/http/visitor.h"

#include <algorithm>

#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

inline bool IsNamed(const Request::Field& field, std::string_view name) {
  if (field.name.size() != name.size()) return false;
  // Proxies keep to the usual letter case, and many names differ only at their ends.
  return field.name == name ||
         ((field.name.back() | 0x20) == (name.back() | 0x20) && EqualsIgnoringCase(field.name, name));
}

// The place of the last separator outside quotes. It reads from the end, because a visitor may have written the start.
size_t FindLastOutsideQuotes(std::string_view text, char separator) {
  bool quoted = false;
  for (size_t at = text.size(); at-- > 0;) {
    if (text[at] == separator && !quoted) return at;
    // Inside quotes, only the one that opens them has no backslash before it.
    if (text[at] == '"' && (!quoted || at == 0 || text[at - 1] != '\\')) quoted = !quoted;
  }
  return std::string_view::npos;
}

// Of one element of Forwarded, such as: for="[2001:db8::1]:4711";proto=https
std::string_view ForwardedFor(std::string_view element) {
  constexpr std::string_view kName = "for=";
  for (size_t semicolon = 0; semicolon != std::string_view::npos; element = element.substr(0, semicolon)) {
    semicolon = FindLastOutsideQuotes(element, ';');
    const std::string_view pair = Trimmed(element.substr(semicolon + 1));
    if (!EqualsIgnoringCase(pair.substr(0, kName.size()), kName)) continue;
    const std::string_view value = pair.substr(kName.size());
    return value.size() >= 2 && value.starts_with('"') && value.ends_with('"') ? value.substr(1, value.size() - 2)
                                                                               : value;
  }
  return {};
}

}  // namespace

TrustedProxies::TrustedProxies(const std::vector<std::string>& networks) {
  for (const std::string& network : networks) networks_.push_back(IpNetwork::Parse(network).value());
}

bool TrustedProxies::Contain(const IpAddress& address) const { return IsTrustedProxy(address, networks_); }

VisitorAddress TrustedProxies::VisitorBehind(const IpAddress& peer, const Request& request,
                                             const AddressSource& source) const {
  using enum AddressSource::Syntax;
  if (source.syntax == kOneAddress) {
    const std::string_view value = request.Only(source.header);
    // In a list, the first address may be the visitor's own invention.
    const bool is_list = value.find(',') != std::string_view::npos;
    if (const std::optional<IpAddress> address = is_list ? std::nullopt : ParseHop(value)) return {*address};
  } else if (const std::optional<VisitorAddress> visitor = FollowHops(peer, request, source.syntax == kForwarded)) {
    return *visitor;
  }
  // A caller may ask for itself. One that names a visitor in a header that the gate does not read is a proxy.
  if (source.syntax == kForwardedFor) return {peer, request.Has("Forwarded") || request.Has("X-Real-IP")};
  return {FollowHops(peer, request, /*forwarded=*/false).value_or(VisitorAddress{peer}).address, /*in_doubt=*/true};
}

std::optional<VisitorAddress> TrustedProxies::FollowHops(const IpAddress& peer, const Request& request,
                                                         bool forwarded) const {
  std::optional<VisitorAddress> visitor;
  for (size_t index = request.field_count(); index-- > 0;) {
    const Request::Field field = request.field(index);
    if (!(forwarded ? IsNamed(field, "Forwarded") : IsNamed(field, "X-Forwarded-For"))) continue;
    std::string_view hops = field.value;
    for (size_t comma = 0; comma != std::string_view::npos; hops = hops.substr(0, comma)) {
      comma = forwarded ? FindLastOutsideQuotes(hops, ',') : hops.rfind(',');
      const std::string_view item = hops.substr(comma + 1);
      const std::optional<IpAddress> hop = ParseHop(forwarded ? ForwardedFor(item) : Trimmed(item));
      // What lies before a hop that cannot be read may be anyone's.
      if (!hop) return VisitorAddress{visitor ? visitor->address : peer, /*in_doubt=*/true};
      visitor = {*hop};
      if (!Contain(*hop)) return visitor;
    }
  }
  return visitor;
}

std::optional<IpAddress> ParseHop(std::string_view text) {
  if (text.starts_with('[')) {
    text = text.substr(1, text.find(']') - 1);
  } else if (const size_t colon = text.find(':'); colon != std::string_view::npos && colon == text.rfind(':')) {
    text = text.substr(0, colon);
  }
  return IpAddress::Parse(text.substr(0, text.find('%')));
}

rules::HeaderValues RequestHeaders::Find(std::string_view name) const {
  rules::HeaderValues values;
  for (size_t i = 0; i < request_.field_count(); ++i) {
    if (const Request::Field field = request_.field(i); IsNamed(field, name)) values.push_back(field.value);
  }
  return values;
}

void ReadRequestLine(const Request& request, rules::Visit& visit) {
  // A proxy that keeps what the visitor sent under these names puts its own last.
  for (size_t i = 0; i < request.field_count(); ++i) {
    const Request::Field field = request.field(i);
    if (IsNamed(field, "X-Forwarded-Method")) {
      visit.method = field.value;
    } else if (IsNamed(field, "X-Forwarded-Uri")) {
      visit.target = field.value;
    } else if (IsNamed(field, "X-Forwarded-Host")) {
      visit.host = Trimmed(field.value.substr(field.value.rfind(',') + 1));
    }
  }
}

}  // namespace hotkv::http
