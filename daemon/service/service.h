#pragma once

#include <absl/status/statusor.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/service/access/logins.h"
#include "daemon/service/access/users.h"
#include "daemon/service/clock.h"
#include "daemon/service/cluster_view.h"
#include "daemon/service/declared/stray_keys.h"
#include "daemon/service/health/stats.h"
#include "daemon/service/health/troubles.h"
#include "daemon/service/logs/audit_trail.h"
#include "daemon/service/stand_in.h"
#include "daemon/service/store/persistence.h"

namespace hotkv {

class Backend;

// How long a reply waits for the disk.
inline constexpr int64_t kSavePatienceUs = 3'500'000;

struct ThreadUsage {
  // One for each thread that serves clients.
  std::vector<size_t> connections{0};
  // What only one of them can do at a time has taken this long.
  std::chrono::duration<double> serial_time{};
};

// A daemon's life. It only ever goes on to a later phase, and may pass over some.
enum class Phase : uint8_t {
  kStarting,
  kServing,
  // It answers all that it has read, and then its clients go to another daemon.
  kAskedToDrain,
  kDraining,
  // From here on nothing may change a limiter.
  kAskedToStop,
  kSaving,
  // The store turned out to be lost, so it saves into a new one.
  kRescuing,
  kStopped,
  kFailedToStart,
};

// Of all limiters of a scope together.
struct LimiterSummary {
  Scope scope{};
  size_t count = 0;
  Figures sum{};
  // Those that refuse new keys because of MAXKEYS, and the quoted names of a few.
  size_t full = 0;
  std::vector<std::string> full_names{};
  // In Clock::BootTimeUs.
  int64_t stale_at_us = 0;
};

// What the daemon offers to each way in. One thread at a time uses it.
struct Service {
  Clock& clock;
  // In front of a cluster it loads nothing, and only keeps the list of those who wait.
  Persistence& persistence;
  // Both are null on one machine.
  Backend* backend = nullptr;
  ClusterView* cluster_view = nullptr;
  // As it is in force: max_clients and max_memory are what the machine allows, and passwords are only in `users`.
  Config config{};
  Users users{};
  Logins logins{};
  // A sentence for each part of the config that is not in force, although the daemon serves.
  std::set<std::string> unapplied{};
  // From config, for the path of each command.
  bool always_sync = false;
  // The first is RESP's.
  Stats stats{};
  Stats http_stats{};
  Stats grpc_stats{};
  RecentChecks recent_checks{};
  std::vector<LimiterSummary> summaries{};
  StrayKeys stray_keys{};
  EnvoyCounts envoy_counts{};
  StandIn stand_in{clock};
  int64_t started_us = clock.BootTimeUs();
  // Another daemon will take the clients over, so a stop first answers all that this one has read.
  bool drains_first = false;
  Phase phase = Phase::kStarting;
  // Saves everything into a new store, in place of a lost one. An empty directory stands for the data directory.
  // Returns what it has done, for the operator.
  std::function<absl::StatusOr<std::string>(std::string_view directory)> rescue{};
  std::function<ThreadUsage()> measure_threads = [] { return ThreadUsage(); };
  std::function<std::vector<Trouble>()> find_gate_troubles = [] { return std::vector<Trouble>(); };

  void Enter(Phase next) { phase = std::max(phase, next); }
  void Stop() { Enter(drains_first && loaded() ? Phase::kAskedToDrain : Phase::kAskedToStop); }
  bool leaving() const { return phase >= Phase::kAskedToDrain; }
  bool stopping() const { return phase >= Phase::kAskedToStop; }

  // The limiters may be asked, here or in the cluster.
  bool loaded() const { return persistence.loaded() || (cluster_view != nullptr && cluster_view->ready); }
  // With a cluster these limiters have only their policies, and a Query asks about the rest.
  Registry& registry() const { return cluster_view != nullptr ? cluster_view->registry : persistence.registry(); }
  Operation OperationAt(Now now) const {
    return persistence.loaded() ? persistence.OperationAt(now) : Operation::Unsaved(now);
  }
  Figures FiguresOf(const Limiter& limiter) const {
    return cluster_view != nullptr ? cluster_view->figures.at(limiter.id()) : Figures::Of(limiter);
  }
  // The bytes in use, and their cap, which is 0 if there is none.
  std::pair<int64_t, int64_t> MeasureMemory() const {
    if (cluster_view != nullptr) return {cluster_view->memory_bytes, cluster_view->max_memory_bytes};
    return {static_cast<int64_t>(persistence.registry().memory().bytes()), config.settings.max_memory};
  }
  // With many limiters it is shared for a moment, so that a crowd of clients who ask for INFO holds no check up.
  LimiterSummary SummarizeLimiters(const Scope& scope = kWholeScope);

  // A client has changed something.
  void Audit(const Actor& actor, AuditEntry entry);
  // Protected mode.
  bool Serves(bool same_host) const { return same_host || !users.empty() || !config.settings.protected_mode; }
};

inline constexpr std::string_view kProtectedModeRefusal =
    "hotkvd is in protected mode: with no users, it serves only its own host. Add a [[user]] to the config file, or "
    "set protected_mode = false under [server] (--protected-mode false) if everyone who can reach it may do anything.";

}  // namespace hotkv
