#include "storage/rescue.h"

namespace hotkv {

absl::StatusOr<RescueSite> PrepareRescue(const DataDir& held, const std::filesystem::path& path, bool may_replace) {
  if (path.native().find('\0') != std::string::npos) return absl::InvalidArgumentError("a path has no zero byte");
  RescueSite site;
  if (!held.IsAt(path)) {
    absl::StatusOr<DataDir> lock = DataDir::CreateAndLock(path);
    if (!lock.ok()) return lock.status();
    site.new_lock = *std::move(lock);
  }
  const DataDir& target = site.new_lock ? *site.new_lock : held;
  std::error_code error;
  if (!target.HasStore() || std::filesystem::is_empty(target.store_path(), error)) return site;
  if (site.new_lock && !may_replace) {
    return absl::AlreadyExistsError(path.string() + " already holds a store: name another directory");
  }
  absl::StatusOr<std::filesystem::path> aside = target.SetStoreAside();
  if (!aside.ok()) return aside.status();
  site.old_store = *std::move(aside);
  return site;
}

}  // namespace hotkv
