#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/net/datagram_port.h"
#include "daemon/net/hub.h"

namespace hotkv {

// The sockets that systemd has opened for the process. Call it once, before there are threads.
absl::StatusOr<std::vector<InheritedSocket>> TakeInheritedSockets();

// Has the hubs listen where the settings say, on sockets of their own or on inherited ones.
class Ports {
 public:
  struct Door {
    Hub& hub;
    ProtocolFactory factory;
    // Null without a certificate.
    const TlsContext* tls;
  };

  explicit Ports(std::vector<InheritedSocket> inherited) : unclaimed_(std::move(inherited)) {}

  // A port that has inherited sockets is not bound, and nobody is accepted there before AcceptInherited.
  absl::Status Listen(const Settings& settings, const Door& resp, const Door& http, const Door& grpc);
  absl::Status ListenForReports(const Settings& settings, DatagramPort& port);
  absl::Status AcceptInherited();

  bool has_inherited() const { return has_inherited_; }
  // For the log.
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  struct Claim {
    InheritedSocket socket;
    Door door;
  };

  // False if no inherited socket is that one.
  bool ClaimInherited(const std::function<bool(const InheritedSocket&)>& is_meant, const Door& door,
                      std::string_view label);

  std::vector<InheritedSocket> unclaimed_;
  bool has_inherited_ = !unclaimed_.empty();
  std::vector<Claim> claims_;
  std::vector<std::string> addresses_;
};

}  // namespace hotkv
