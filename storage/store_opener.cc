#include "storage/store_opener.h"

#include <fcntl.h>

#include "storage/rocks/rocks_store.h"
#include "storage/store_directory.h"

namespace hotkv {
namespace {

namespace fs = std::filesystem;
using OpenedStore = absl::StatusOr<std::unique_ptr<Store>>;

StorageThread::Opener Reopening(const fs::path& path, const ColdReading& cold,
                                OpenedStore (*open_first)(const fs::path&, const ColdReading&)) {
  // Held open, so that no other directory can be given its inode.
  const auto directory = std::make_shared<std::optional<File>>();
  return [path, cold, open_first, directory](StorageThread::Access access) -> OpenedStore {
    const bool reads = access == StorageThread::Access::kRead;
    if (reads && !*directory) return absl::UnavailableError("the store has not been made yet");
    if (*directory) {
      if (absl::Status status = CheckInPlace(**directory); !status.ok()) return status;
      return RocksStore::Open(path, reads ? RocksStore::Mode::kReadOnly : RocksStore::Mode::kReopen, nullptr, cold);
    }
    OpenedStore store = open_first(path, cold);
    if (!store.ok()) return store;
    absl::StatusOr<File> opened = File::Open(path, O_RDONLY | O_DIRECTORY);
    if (!opened.ok()) return opened.status();
    *directory = *std::move(opened);
    return store;
  };
}

OpenedStore OpenExisting(const fs::path& path, const ColdReading& cold) {
  if (const absl::StatusOr<int> format = CheckStoreFormat(path); !format.ok()) return format.status();
  return RocksStore::Open(path, RocksStore::Mode::kReadWrite, nullptr, cold);
}

OpenedStore OpenNew(const fs::path& path, const ColdReading& cold) {
  std::error_code error;
  if (fs::create_directory(path, error)) fs::permissions(path, fs::perms::owner_all, error);
  // What an attempt before this one has left, as on a full disk.
  for (fs::directory_iterator file(path, error); !error && file != fs::directory_iterator();) {
    if (fs::remove(file->path(), error)) file.increment(error);
  }
  if (error) return FileError(error.value(), "create", path);
  if (absl::Status status = SyncDirectory(path.parent_path()); !status.ok()) return status;
  return RocksStore::Open(path, RocksStore::Mode::kCreate, nullptr, cold);
}

}  // namespace

StorageThread::Opener OpenerOfStore(const fs::path& store_path, const ColdReading& cold) {
  return Reopening(store_path, cold, OpenExisting);
}
StorageThread::Opener OpenerOfNewStore(const fs::path& store_path, const ColdReading& cold) {
  return Reopening(store_path, cold, OpenNew);
}

}  // namespace hotkv
