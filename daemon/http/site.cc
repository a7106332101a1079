#include "daemon/http/site.h"

#include <fmt/format.h>

#include <utility>

#include "daemon/http/conversation.h"

namespace hotkv::http {

void Site::Configure() {
  service_.find_gate_troubles = [this] { return FindGateTroubles(); };
  proxies_ = TrustedProxies(service_.config.settings.trusted_proxies);
  const Gates before = std::exchange(gates_, {});
  for (const DeclaredGate& declared : service_.config.gates) {
    Gate& gate = gates_.try_emplace(declared.name, declared).first->second;
    if (const auto old = before.find(declared.name); old != before.end()) gate.KeepCountsOf(old->second);
  }
  if (gates_.empty() && !before.empty()) {
    Log(Severity::kWarning,
        fmt::format(
            "{} has no [[gate]] left: this reload removed every gate, and a proxy that asks one gets no decision",
            service_.config.file));
  }
}

std::vector<Trouble> Site::FindGateTroubles() {
  std::vector<Trouble> troubles;
  const int64_t now_us = service_.clock.BootTimeUs();
  for (const auto& [name, gate] : gates_) gate.no_address.AddTo(troubles, now_us);
  return troubles;
}

std::unique_ptr<Protocol> Site::Open(Link& link) {
  ++stats().connections_received;
  return std::make_unique<Conversation>(*this, link);
}

bool Site::HasPlaceFor(bool trusted) const {
  const auto places = static_cast<size_t>(service_.config.settings.http_max_clients);
  // Anyone may keep a connection alive on /healthz, and that must not shut the proxies out of their gates.
  const size_t kept_for_proxies = gates_.empty() ? 0 : places / 4;
  return clients_ < places && (trusted || untrusted_clients_ < places - kept_for_proxies);
}

void Site::WarnOfClient(const Peer& peer, std::string_view message) {
  client_log_.Log(Severity::kWarning, fmt::format("HTTP client {} {}", peer.address, message),
                  service_.clock.BootTimeUs());
}

}  // namespace hotkv::http
