#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "daemon/config/config.h"
#include "daemon/service/clock.h"
#include "daemon/service/persistence.h"
#include "daemon/service/stats.h"
#include "daemon/service/stray_keys.h"
#include "daemon/service/users.h"

namespace hotkv {

// How long a reply waits for the disk.
inline constexpr int64_t kSavePatienceUs = 3'500'000;

// What the daemon offers to each way in. It belongs to the loop's thread.
struct Service {
  Clock& clock;
  Persistence& persistence;
  // As it is in force: max_clients and max_memory are what the machine allows, and passwords are only in `users`.
  Config config{};
  Users users{};
  // From config, for the path of each command.
  bool always_sync = false;
  // The first is RESP's.
  Stats stats{};
  StrayKeys stray_keys{};
  Stats grpc_stats{};
  EnvoyCounts envoy_counts{};
  int64_t started_us = clock.BootTimeUs();
  // Set by whoever wants the daemon to end. From then on nothing may change a limiter.
  bool stopping = false;
  // Saves everything into a new store, in place of a lost one. An empty directory stands for the data directory.
  // Returns what it has done, for the operator.
  std::function<absl::StatusOr<std::string>(std::string_view directory)> rescue{};

  // Protected mode.
  bool Serves(bool same_host) const { return same_host || !users.empty() || !config.settings.protected_mode; }
};

inline constexpr std::string_view kProtectedModeRefusal =
    "hotkvd is in protected mode: with no users, it serves only its own host. Add a [[user]] to the config file, or "
    "set protected_mode = false under [server] (--protected-mode false) if everyone who can reach it may do anything.";

}  // namespace hotkv
