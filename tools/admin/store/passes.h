// Reading a store in bounded memory: one range of hashes at a time.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "limiter/registry.h"
#include "storage/store.h"
#include "tools/admin/console.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

// Every limiter, with those of its overrides, keys and side records whose hashes lie in the range.
struct Pass {
  Registry& registry;
  uint64_t first_hash;
  uint64_t last_hash;
  const Operation& operation;

  bool is_first() const { return first_hash == 0; }
  bool is_last() const { return last_hash == kLastHash; }
};

struct PassOptions {
  Now now;
  size_t memory_bytes;
  Progress& progress;
  // What the progress line calls the work.
  std::string_view step;
  // Leaves the pages and the journal unread, so damage there does no harm. The assignments are in them too.
  bool without_keys = false;
  // Leaves the cold keys where they are, for a pass that writes pages.
  bool without_cold_keys = false;
  // Cold keys that cannot be read are left out, with a warning.
  bool skips_damage = false;
};

// The ranges rise, and leave no hash out. It stops at the first error, the store's or the visitor's.
absl::Status ReadInPasses(Store& store, const PassOptions& options, absl::FunctionRef<absl::Status(const Pass&)> visit);

// Visits the keys with an entry, and those that have only usage under the marks of a fixed window's past.
void VisitKeysWithUsage(const Limiter& limiter, absl::FunctionRef<void(const Key&)> visit);

// Visits the keys that have charged units in use.
void VisitLiveKeys(Limiter& limiter, const Operation& operation,
                   absl::FunctionRef<void(std::string_view, Usage&)> visit);

// Visits the side records that still count, assignments included.
void VisitLiveSideRecords(Limiter& limiter, const Operation& operation, const SideVisitor& visit);

// Adds the lines that a dump would have for the limiter's part of a pass, without the limiter's own.
void CountKeyRecords(Limiter& limiter, const Operation& operation, RecordCounts& counts);

absl::StatusOr<Limiter*> FindLimiter(Registry& registry, std::string_view name);
std::vector<Limiter*> LimitersByName(const Registry& registry);

LimiterLine LineOf(Limiter& limiter, const Operation& operation);

}  // namespace hotkv::admin
