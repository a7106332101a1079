// Whether a request may run now. Every way in asks here.
#pragma once

#include <cstdint>
#include <string_view>

#include "daemon/service/service.h"

namespace hotkv {

// What a request wants of the limiters.
enum class Need : uint8_t {
  kNothing,
  kRead,
  // It changes usage.
  kCharge,
  // Its answer waits for the disk, whatever the durability.
  kSave,
};

enum class Obstacle : uint8_t {
  kNone,
  kStopping,
  // It may wait for the store to load, and is refused if that takes too long.
  kLoading,
  // The same, while the daemon has not yet found its cluster.
  kNoCluster,
  // Its answer would have to wait for a store that cannot be written.
  kCannotSave,
  // It should wait for the disk, but is never refused for this.
  kBacklog,
};

inline Obstacle ObstacleOfStart(const Service& service) {
  return service.cluster_view != nullptr ? Obstacle::kNoCluster : Obstacle::kLoading;
}

// The error for a charge that is refused. It names no path, so anyone may read it.
inline std::string_view ErrorFor(Obstacle obstacle) {
  if (obstacle == Obstacle::kLoading) return "LOADING hotkvd is loading its store";
  if (obstacle == Obstacle::kNoCluster) return "LOADING hotkvd is waiting for its cluster";
  if (obstacle != Obstacle::kCannotSave) return "STOPPING hotkvd is shutting down";
  return "MISCONF nothing was charged, because the store cannot be written and durability is always";
}

inline bool MustSync(const Service& service, Need need) {
  // A cluster has saved a change by the time it replies, and its daemon has no store to wait for.
  if (service.backend != nullptr) return false;
  return need == Need::kSave || (need == Need::kCharge && service.always_sync);
}

inline Obstacle FindObstacle(const Service& service, Need need) {
  if (need == Need::kNothing) return Obstacle::kNone;
  if (service.stopping()) return Obstacle::kStopping;
  const Persistence& persistence = service.persistence;
  if (!persistence.loaded()) return service.loaded() ? Obstacle::kNone : ObstacleOfStart(service);
  if (MustSync(service, need) && !persistence.health().trouble().empty()) return Obstacle::kCannotSave;
  return persistence.congested() && need != Need::kRead ? Obstacle::kBacklog : Obstacle::kNone;
}

// For a request that cannot wait.
inline Obstacle FindRefusal(const Service& service, Need need) {
  const Obstacle obstacle = FindObstacle(service, need);
  return obstacle == Obstacle::kBacklog ? Obstacle::kNone : obstacle;
}

}  // namespace hotkv
