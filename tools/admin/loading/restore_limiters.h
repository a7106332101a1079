#pragma once

#include "tools/admin/loading/load_target.h"
#include "tools/admin/store/spilled_dump.h"

namespace hotkv::admin {

// Fills a draft for each of the dump's limiters in each partition, and only then puts them in place, one by one. It
// gives the names of the limiters that they have replaced.
absl::StatusOr<std::vector<std::string>> RestoreLimiters(SpilledDump& dump, LoadTarget& target, bool may_replace,
                                                         size_t memory_bytes);

}  // namespace hotkv::admin
