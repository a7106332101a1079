#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>

#include "limiter/events/event_index.h"
#include "limiter/registry.h"
#include "storage/layout.h"

namespace hotkv {

struct RecoveryOptions {
  // Only the keys and overrides whose hashes lie in this range are loaded, so a store can be read in bounded memory.
  uint64_t first_hash = 0;
  uint64_t last_hash = kLastHash;
  // Asked before each row. True gives up, with a Cancelled status.
  std::function<bool()> cancelled{};
  // The cold keys of that range are loaded too, and the registry has no counts of cold rows. It is only for reading.
  bool with_cold_keys = false;
  // Cold keys that cannot be read are left out.
  bool skips_damage = false;
  // Leaves the pages and the journal unread, as if no key had ever been charged.
  bool without_keys = false;
};

struct Recovered {
  std::unique_ptr<Registry> registry;
  Manifest manifest;
  // With cold keys: how many were loaded, and how many all ranges should have.
  int64_t cold_keys_loaded = 0;
  int64_t cold_keys_stored = 0;
  // Only RecoverLiveKeys reads it, so that no damage among events can stand in the way of a dump.
  EventIndex events{};
};

absl::StatusOr<Manifest> ReadManifest(Store& store);

// Loads definitions, totals and pages, and replays the journal over them. It changes nothing in the store. Damage is a
// DataLoss status that names the row. Keys that have run out are loaded too.
absl::StatusOr<Recovered> Recover(Store& store, const RecoveryOptions& options = {});

struct StartOptions {
  int64_t wall_us = 0;
  size_t max_memory = std::numeric_limits<size_t>::max();
  std::function<bool()> cancelled{};
};

// Recover, without the keys that have run out by now. Only the journal's end tells which those are. So if all keys
// might not fit into `max_memory`, it loads a range of hashes at a time, and frees each range's idle keys before the
// next.
absl::StatusOr<Recovered> RecoverLiveKeys(Store& store, const StartOptions& options);

// What a store's keys would take in memory, erring on the high side: any record of the journal may be a new key.
uint64_t EstimateKeyMemory(const Manifest& manifest);

}  // namespace hotkv
