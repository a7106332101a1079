#include "daemon/http/visitor.h"

#include <algorithm>

#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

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
  for (rules::HeaderValues lists = request.Find(forwarded ? "Forwarded" : "X-Forwarded-For"); !lists.empty();
       lists.pop_back()) {
    std::string_view hops = lists.back();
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

void ReadRequestLine(const Request& request, rules::Visit& visit) {
  // A proxy that keeps what the visitor sent under these names puts its own last.
  const auto last = [&request](std::string_view name) {
    std::string_view found;
    for (const std::string_view value : request.Find(name)) found = value;
    return found;
  };
  visit.method = last("X-Forwarded-Method");
  visit.target = last("X-Forwarded-Uri");
  const std::string_view hosts = last("X-Forwarded-Host");
  visit.host = Trimmed(hosts.substr(hosts.rfind(',') + 1));
}

}  // namespace hotkv::http
