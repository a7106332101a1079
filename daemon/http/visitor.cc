#include "daemon/http/visitor.h"

#include <algorithm>
#include <array>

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
  if (source.syntax == kForwardedFor)
    return {peer, request.Has("Forwarded") || request.Has("X-Real-IP"), /*unnamed=*/true};
  const std::optional<VisitorAddress> nearest = FollowHops(peer, request, /*forwarded=*/false);
  return {nearest ? nearest->address : peer, /*in_doubt=*/true, /*unnamed=*/!nearest};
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

void ReadRequestLine(const Request& request, Proxy proxy, rules::Visit& visit) {
  // A proxy that keeps what the visitor sent under these names puts its own last.
  const auto last = [&request](std::string_view name) {
    std::string_view found;
    for (const std::string_view value : request.Find(name)) found = value;
    return found;
  };
  if (proxy == Proxy::kForwarded) {
    visit.method = last("X-Forwarded-Method");
    visit.target = last("X-Forwarded-Uri");
    const std::string_view hosts = last("X-Forwarded-Host");
    visit.host = Trimmed(hosts.substr(hosts.rfind(',') + 1));
  } else if (proxy == Proxy::kIngressNginx) {
    visit.method = last("X-Original-Method");
    std::string_view url = last("X-Original-URL");
    if (const size_t mark = url.find("://"); mark < url.find('/')) url.remove_prefix(mark + 3);
    // It is pasted together with the visitor's Host header, in which nginx allows '?' and '#', but no slash.
    visit.host = url.substr(0, url.find('/'));
    visit.target = url.substr(visit.host.size());
  } else {
    visit.method = request.method();
    visit.host = request.Only("Host");
    const std::string_view path = request.path();
    const size_t end_of_name = path.find('/', path.find('/', 1) + 1);
    if (end_of_name != std::string_view::npos) visit.target = {path.begin() + end_of_name, request.target().end()};
  }
}

std::string_view PlaceOfMissing(Proxy proxy, rules::Fault fault) {
  using Places = std::array<std::string_view, 3>;
  constexpr std::array kPlaces = {Places{" in X-Forwarded-Method", " in X-Forwarded-Uri", " in X-Forwarded-Host"},
                                  Places{" in X-Original-Method", " in X-Original-URL", " in X-Original-URL"},
                                  Places{"", " after the gate's name", " in Host"}};
  const size_t place = static_cast<size_t>(fault) - static_cast<size_t>(rules::Fault::kNoMethod);
  return place < Places().size() ? kPlaces.at(static_cast<size_t>(proxy)).at(place) : "";
}

}  // namespace hotkv::http
