#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>

#include "daemon/commands/loading/copied_key.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

using CopiedKeys = absl::flat_hash_map<std::string, CopiedKey>;

// The keys that have anything to copy. It counts the lines that a dump would have, also those that no copy carries.
CopiedKeys ReadCopiedKeys(Limiter& limiter, const Operation& operation, RecordCounts& counts);

}  // namespace hotkv::admin
