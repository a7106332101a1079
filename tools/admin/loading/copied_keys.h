#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <string>

#include "daemon/commands/loading/copied_key.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

using CopiedKeys = absl::flat_hash_map<std::string, CopiedKey>;

// The keys that have anything to copy. It counts the lines that a dump would have, also those that no copy carries.
CopiedKeys ReadCopiedKeys(Limiter& limiter, std::string_view target, const Operation& operation, RecordCounts& counts);

// A key that has nothing in this limiter.
CopiedKey EmptyCopiedKey(Limiter& limiter, std::string_view key, const Operation& operation);

// Visits the keys that have a note of copies from the limiter `source`.
void VisitCopyNotes(Limiter& limiter, std::string_view source, const Operation& operation,
                    absl::FunctionRef<void(std::string_view key, CopyNote& note)> visit);

}  // namespace hotkv::admin
