#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "daemon/cluster/client/client.h"
#include "limiter/partition.h"
#include "tools/admin/commands.h"
#include "tools/admin/store/daemon_link.h"

namespace hotkv::admin {

// Sends one command at a time to wherever live limiters are, and waits for its reply. That is a hotkvd, or a Valkey or
// Redis server or cluster.
class ServerLink {
 public:
  // To a hotkvd or to servers with the module, whichever the URL leads to. Without a URL it goes to the hotkvd that
  // runs in the data directory, as an admin, and is FailedPrecondition if none does.
  static absl::StatusOr<std::unique_ptr<ServerLink>> Open(const CommonOptions& options);
  // With `needs_module`, the servers must have the module of this version.
  static absl::StatusOr<std::unique_ptr<ServerLink>> Open(const ServerOptions& options, bool needs_module);
  ServerLink(const ServerOptions& options, cluster::Access access);
  explicit ServerLink(DaemonLink daemon);

  // A daemon finds the partitions itself, so it seems to have one, with no prefix, and any slot will do.
  bool is_daemon() const { return is_daemon_; }
  // Fails if no reply came.
  absl::StatusOr<ReplyValue> Send(uint16_t slot, std::string text, bool repeatable,
                                  cluster::Request::Pace pace = cluster::Request::Pace::kQuick);
  // The limiters that have the prefix, by their names without it. It fails if they have another count of partitions.
  absl::StatusOr<std::set<std::string>> ListLimiters();

  const Partitions& partitions() const { return partitions_; }
  std::string ServerOf(uint16_t slot) const;
  // The whole name of one that ListLimiters has passed over; empty if there was none.
  const std::string& foreign_limiter() const { return foreign_limiter_; }

 private:
  static absl::StatusOr<std::unique_ptr<ServerLink>> OpenDirectory(const std::string& data_dir);
  absl::StatusOr<std::set<std::string>> ListLimitersOfDaemon();
  absl::StatusOr<ReplyValue> Await(const cluster::RequestPtr& request);
  // It gives up once the servers have been in trouble for this long.
  absl::Status RunUntil(const std::function<bool()>& is_done, uint64_t patience_ms);

  Loop loop_;
  // There is one of the two.
  std::optional<cluster::Client> client_;
  std::optional<DaemonLink> local_;
  bool is_daemon_ = false;
  Partitions partitions_;
  std::string foreign_limiter_;
};

}  // namespace hotkv::admin
