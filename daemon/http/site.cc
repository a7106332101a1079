#include "daemon/http/site.h"

#include <fmt/format.h>

#include <utility>

#include "daemon/http/callers/verifier.h"
#include "daemon/http/conversation.h"

namespace hotkv::http {

void Site::Configure() {
  service_.find_gate_troubles = [this] { return FindGateTroubles(); };
  proxies_ = TrustedProxies(service_.config.settings.trusted_proxies);
  Gates before = std::exchange(gates_, {});
  for (const DeclaredGate& declared : service_.config.gates) {
    Gate& gate = gates_.try_emplace(declared.name, declared).first->second;
    if (const auto old = before.find(declared.name); old != before.end()) gate.KeepCountsOf(old->second);
    if (declared.jwt) gate.verifier = VerifierFor(*declared.jwt);
  }
  if (gates_.empty() && !before.empty()) {
    Log(Severity::kWarning,
        fmt::format(
            "{} has no [[gate]] left: this reload removed every gate, and a proxy that asks one gets no decision",
            service_.config.file));
  }
  before.clear();
  std::erase_if(verifiers_, [](const auto& verifier) { return verifier.use_count() == 1; });
}

std::shared_ptr<Verifier> Site::VerifierFor(const DeclaredJwt& jwt) {
  std::shared_ptr<KeyFetcher> fetcher;
  for (const std::shared_ptr<Verifier>& other : verifiers_) {
    if (other->jwt() == jwt) return other;
    if (other->jwt().keys == jwt.keys && other->jwt().ca_file == jwt.ca_file) fetcher = other->fetcher();
  }
  const Settings& settings = service_.config.settings;
  if (!fetcher && jwt.source == DeclaredJwt::Source::kUrl)
    fetcher = std::make_shared<KeyFetcher>(jwt, settings.has_cluster() ? "" : settings.data_dir);
  return verifiers_.emplace_back(std::make_shared<Verifier>(jwt, std::move(fetcher), wake_loop_));
}

uint64_t Site::Upkeep() {
  reports_.Upkeep();
  uint64_t sleep_ms = 1000;
  for (const std::shared_ptr<Verifier>& verifier : verifiers_) {
    verifier->Upkeep(service_.clock.BootTimeUs());
    if (verifier->fetcher() && verifier->fetcher()->fetching()) sleep_ms = 5;
  }
  return verifiers_.empty() ? UINT64_MAX : sleep_ms;
}

std::vector<Trouble> Site::FindGateTroubles() {
  std::vector<Trouble> troubles;
  const int64_t now_us = service_.clock.BootTimeUs();
  for (auto& [name, gate] : gates_) {
    const size_t before = troubles.size();
    gate.AddTroubles(troubles, now_us);
    for (Trouble& trouble : std::span(troubles).subspan(before)) trouble.gate = name;
  }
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
