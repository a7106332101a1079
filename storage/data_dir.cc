#include "storage/data_dir.h"

#include <absl/time/clock.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "limiter/base/status_macros.h"
#include "storage/rocks/rocks_store.h"

namespace hotkv {

namespace fs = std::filesystem;

absl::StatusOr<DataDir> DataDir::Lock(const fs::path& path) { return Flock(path, LOCK_EX); }

absl::StatusOr<DataDir> DataDir::LockShared(const fs::path& path) { return Flock(path, LOCK_SH); }

absl::StatusOr<DataDir> DataDir::Flock(const fs::path& path, int operation) {
  // The directory itself is the lock. RocksDB's own would not do: a refused open still rotates the live log file.
  ASSIGN_OR_RETURN(File lock, File::Open(path, O_RDONLY | O_DIRECTORY));
  if (flock(lock.descriptor(), operation | LOCK_NB) == 0) return DataDir(path, std::move(lock));
  if (errno != EWOULDBLOCK) return FileError(errno, "lock", path);
  return absl::UnavailableError(
      fmt::format("the data directory {} is in use by another hotkvd or hotkv-admin", path.string()));
}

absl::StatusOr<DataDir> DataDir::CreateAndLock(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) {
    fs::permissions(path, fs::perms::owner_all, error);
    RETURN_IF_ERROR(SyncDirectory(path / ".."));
  }
  if (error) return FileError(error.value(), "create the data directory", path);
  if (faccessat(AT_FDCWD, path.c_str(), W_OK | X_OK, AT_EACCESS) != 0) {
    return FileError(errno, "write to the data directory", path);
  }
  return Lock(path);
}

std::string DataDir::SocketPath(const File& directory) {
  return fmt::format("/proc/self/fd/{}/{}", directory.descriptor(), kSocketName);
}

absl::Status DataDir::CreateStoreIfMissing(int64_t wall_us) const {
  const fs::path staging = path_ / kStagingName;
  const absl::Status removed = RemoveTree(staging);
  if (HasStore()) return absl::OkStatus();
  RETURN_IF_ERROR(removed);
  RETURN_IF_ERROR(CreateStore(staging, NewManifest(wall_us)));
  RETURN_IF_ERROR(Rename(staging, store_path()));
  return SyncDirectory(path_);
}

bool DataDir::IsAt(const fs::path& path) const {
  std::error_code error;
  return CheckInPlace(lock_).ok() && fs::equivalent(path_, path, error);
}

bool DataDir::HasStore() const {
  std::error_code error;
  // A link whose target is gone, such as a volume that is not mounted, is not a missing store.
  return fs::symlink_status(store_path(), error).type() != fs::file_type::not_found;
}

std::string DataDir::NameForReplacedStore(const fs::path& data_dir) {
  const std::string stem = absl::FormatTime("replaced-%Y%m%dT%H%M%SZ", absl::Now(), absl::UTCTimeZone());
  std::string name = stem;
  for (int number = 2; fs::exists(data_dir / name); ++number) name = fmt::format("{}-{}", stem, number);
  return name;
}

bool DataDir::StoreIsVolume() const {
  struct stat above{};
  struct stat store{};
  return stat(path_.c_str(), &above) == 0 && lstat(store_path().c_str(), &store) == 0 && above.st_dev != store.st_dev;
}

absl::Status PutStoreInPlace(const fs::path& staged, const fs::path& store_path, const fs::path& aside) {
  // This works unless a store is in the way.
  absl::Status status = Rename(staged, store_path);
  std::error_code error;
  if (status.ok() || !fs::exists(store_path, error)) return status;
  if (mkdir(aside.c_str(), 0700) != 0 && errno != EEXIST) return FileError(errno, "create", aside);
  // The old store must never be where the new one was staged, which anyone may remove after a crash.
  const fs::path waiting = DataDir::StorePath(aside);
  status = Rename(staged, waiting);
  if (status.ok()) status = SyncDirectory(aside);
  if (status.ok()) status = SyncDirectory(aside / "..");
  // The two trade places in one step, since a start that found no store would make an empty one.
  if (status.ok()) status = ExchangeDirectories(waiting, store_path);
  // While the old store is in its place, what waits is the new one.
  if (!status.ok() && fs::exists(store_path, error)) Rename(waiting, staged).IgnoreError();
  if (!status.ok()) rmdir(aside.c_str());
  return status;
}

absl::Status CreateStore(const fs::path& store_path, const Manifest& manifest) {
  if (mkdir(store_path.c_str(), 0700) != 0) return FileError(errno, "create", store_path);
  ASSIGN_OR_RETURN(const auto store, RocksStore::Open(store_path, RocksStore::Mode::kCreate));
  Batch batch;
  PutManifest(batch, manifest);
  batch.CompleteStore();
  return store->Write(batch);
}

}  // namespace hotkv
