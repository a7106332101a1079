#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/cluster/front.h"
#include "daemon/config/command_line.h"
#include "daemon/config/reloader.h"
#include "daemon/control/control.h"
#include "daemon/grpc/server.h"
#include "daemon/http/site.h"
#include "daemon/net/loop.h"
#include "daemon/net/network.h"
#include "daemon/server/ports.h"
#include "daemon/service/service.h"
#include "daemon/session/session_group.h"
#include "storage/data_dir.h"

namespace hotkv {

// Puts the parts together, and takes them through loading, serving, reloading and stopping.
class Daemon {
 public:
  // Where the limiters live.
  using Home = std::variant<DataDir, cluster::Access>;

  Daemon(CommandLine line, std::vector<InheritedSocket> inherited);

  // Returns when the daemon has stopped. An error says why it could not start, or could not save.
  absl::Status Run(Config config, Home home, std::optional<TlsContext> tls);

 private:
  absl::Status Listen();
  // Returns the most milliseconds to sleep.
  uint64_t BeforeSleep();
  uint64_t KeepStore();
  uint64_t KeepCluster();
  // For an I/O thread that has run a request.
  bool NeedsMainLoop() const;
  // Once the loop has ended: answers STOPPING to the requests that were waiting for the store to load.
  void RefuseWaitingRequests();
  http::ClientLoads MeasureClients() const;
  absl::Status BeginServing(const absl::Status& loading);
  void OpenControl();
  std::string CountLoaded();
  void AnnounceReady(const std::string& findings);
  absl::StatusOr<std::string> Rescue(std::string_view directory,
                                     ColdCopier::OnDamage on_damage = ColdCopier::OnDamage::kLeaveOut);
  void ContinueDraining();
  void ContinueStopping(Now now);
  void End(absl::Status outcome);
  bool has_ended() const { return service_.phase >= Phase::kStopped; }

  void ReloadIfRead();
  absl::Status TryToReload(Config& config);
  // The config has been checked and fitted to the machine.
  void Adopt(Config config);
  void ApplyToLimiters(const Operation& operation);

  CommandLine line_;
  std::optional<DataDir> data_dir_;
  Loop loop_;
  Clock clock_;
  Persistence persistence_;
  Service service_ = {.clock = clock_, .persistence = persistence_};
  std::optional<cluster::Front> front_;
  SessionGroup sessions_;
  http::Site site_;
  grpc::Server grpc_;
  std::optional<TlsContext> tls_;
  std::optional<TlsContext> grpc_tls_;
  ThrottledLog network_log_;
  // After all that its connections use.
  Network network_;
  // From when the store is loaded until the lock is given up.
  std::optional<control::Control> control_;

  DatagramPort report_port_;
  Ports ports_;
  std::optional<Reloader> reloader_;
  uint64_t health_reviewed_ms_ = 0;
  // In steady time: since when it has been draining, or has awaited the ticket that covers everything.
  int64_t waiting_since_us_ = 0;
  Ticket last_ticket_ = 0;
  absl::Status outcome_;
};

}  // namespace hotkv
