#pragma once

#include <cstddef>
#include <filesystem>

#include "tools/admin/store/spilled_dump.h"

namespace hotkv::admin {

// Makes a new store of a dump's records, at a path that does not exist yet. The store's clock stands at the dump's
// time, so the daemon counts all time since as downtime. With `cold`, each key that may be cold is. On success the
// store is synced and closed.
absl::Status BuildStore(SpilledDump& dump, const std::filesystem::path& path, size_t memory_bytes, bool cold);

}  // namespace hotkv::admin
