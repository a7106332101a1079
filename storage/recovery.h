#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>

#include "limiter/registry.h"
#include "storage/layout.h"

namespace hotkv {

struct RecoveryOptions {
  // Only the keys and overrides whose hashes lie in this range are loaded, so a store can be read in bounded memory.
  uint64_t first_hash = 0;
  uint64_t last_hash = kLastHash;
  // Asked before each row. True gives up, with a Cancelled status.
  std::function<bool()> cancelled{};
};

struct Recovered {
  std::unique_ptr<Registry> registry;
  Manifest manifest;
};

absl::StatusOr<Manifest> ReadManifest(Store& store);

// Loads definitions, totals and pages, and replays the journal over them. It changes nothing in the store. Damage is a
// DataLoss status that names the row. Keys that have run out are loaded too, and left to the sweep.
absl::StatusOr<Recovered> Recover(Store& store, const RecoveryOptions& options = {});

}  // namespace hotkv
