#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "daemon/net/network_usage.h"
#include "daemon/net/protocol.h"
#include "daemon/resp/request_parser.h"
#include "daemon/service/logs/log.h"
#include "daemon/service/service.h"
#include "daemon/session/command_table.h"

namespace hotkv {

// The RESP clients of a daemon, and what they share. It outlives them.
class SessionGroup {
 public:
  SessionGroup(Service& service, std::function<NetworkUsage()> network_usage)
      : service_(service), commands_(service.stats), network_usage_(std::move(network_usage)) {}

  std::unique_ptr<Protocol> Open(Link& link);
  // For hotkv-admin, which has come through the data directory. It needs no password, and is greeted with OK.
  std::unique_ptr<Protocol> OpenForOwner(Link& link);
  // After the service's users or its protected mode have changed.
  void ReviewAccess();

  Service& service() { return service_; }
  CommandTable& commands() { return commands_; }
  // By id. Those that were refused at the door are not among them.
  const std::map<uint64_t, Session*>& sessions() const { return sessions_; }
  NetworkUsage network_usage() const { return network_usage_(); }
  void WarnOfClient(const Peer& peer, const std::string& message);

 private:
  friend class Session;

  Service& service_;
  CommandTable commands_;
  std::function<NetworkUsage()> network_usage_;
  // One is enough: a session is done with its requests when Consume returns.
  RequestParser parser_;
  std::vector<Lookahead> lookahead_;
  std::map<uint64_t, Session*> sessions_;
  ThrottledLog client_log_;
};

}  // namespace hotkv
