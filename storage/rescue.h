// Where a daemon writes a new store from its memory, when the old one is damaged or gone.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <optional>

#include "storage/data_dir.h"

namespace hotkv {

struct RescueSite {
  // Empty if it is the directory that the daemon has locked already.
  std::optional<DataDir> new_lock{};
  // The directory into which a store that was there has been moved.
  std::optional<std::filesystem::path> old_store{};
};

// Makes and locks the directory, and clears the place for its store. Nothing is deleted: a store that is there is set
// aside if it is the daemon's own or with `may_replace`, and is otherwise refused.
absl::StatusOr<RescueSite> PrepareRescue(const DataDir& held, const std::filesystem::path& path, bool may_replace);

}  // namespace hotkv
