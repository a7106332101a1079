#include "daemon/session/session_group.h"

#include "daemon/session/session.h"

namespace hotkv {

std::unique_ptr<Protocol> SessionGroup::Open(Link& link) {
  const uint64_t id = ++service_.stats.connections_received;
  auto session = std::make_unique<Session>(*this, link, id);
  std::string refusal;
  if (!service_.Serves(link.peer().same_host)) {
    refusal = "DENIED " + std::string(kProtectedModeRefusal);
  } else if (std::ssize(sessions_) >= service_.config.settings.max_clients) {
    refusal = "ERR max number of clients reached";
  } else {
    sessions_.emplace(id, session.get());
    return session;
  }
  ++service_.stats.connections_rejected;
  WarnOfClient(link.peer(), "refused: " + refusal);
  session->reply().Error(refusal);
  session->Finish();
  return session;
}

std::unique_ptr<Protocol> SessionGroup::OpenForOwner(Link& link) {
  const uint64_t id = ++service_.stats.connections_received;
  auto session = std::make_unique<Session>(*this, link, id, /*owns_store=*/true);
  sessions_.emplace(id, session.get());
  session->reply().Ok();
  return session;
}

void SessionGroup::ReviewAccess() {
  for (const auto& [id, session] : sessions_) session->ReviewAccess();
}

void SessionGroup::WarnOfClient(const Peer& peer, const std::string& message) {
  client_log_.Log(Severity::kWarning, "client " + peer.address + " " + message, service_.clock.BootTimeUs());
}

}  // namespace hotkv
