#include "storage/store_opener.h"

#include <fcntl.h>

#include <utility>

#include "limiter/base/status_macros.h"
#include "storage/data_dir.h"
#include "storage/rocks/rocks_store.h"
#include "storage/store_directory.h"

namespace hotkv {
namespace {

namespace fs = std::filesystem;
using OpenedStore = absl::StatusOr<std::unique_ptr<Store>>;

// A store that this process opens again and again.
class Home {
 public:
  Home(fs::path path, const ColdReading& cold) : path_(std::move(path)), cold_(cold) {}

  const fs::path& path() const { return path_; }
  bool is_known() const { return directory_.has_value(); }

  OpenedStore OpenFirst(RocksStore::Mode mode) {
    ASSIGN_OR_RETURN(std::unique_ptr<Store> store, RocksStore::Open(path_, mode, nullptr, cold_));
    RETURN_IF_ERROR(MoveTo(path_));
    return store;
  }
  OpenedStore OpenAgain(StorageThread::Access access) const {
    RETURN_IF_ERROR(CheckInPlace(directory_.value()));
    const bool reads = access == StorageThread::Access::kRead;
    return RocksStore::Open(path_, reads ? RocksStore::Mode::kStandIn : RocksStore::Mode::kReopen, nullptr, cold_);
  }
  absl::Status MoveTo(const fs::path& path) {
    ASSIGN_OR_RETURN(directory_, File::Open(path, O_RDONLY | O_DIRECTORY));
    path_ = path;
    return absl::OkStatus();
  }

 private:
  fs::path path_;
  ColdReading cold_;
  // Held open, so that no other directory can be given its inode.
  std::optional<File> directory_;
};

class RescuedStore {
 public:
  RescuedStore(fs::path store_path, const RescueSite& site, const ColdReading& cold)
      : store_path_(std::move(store_path)), staged_(site.staged), aside_(site.aside), home_(staged_, cold) {}
  RescuedStore(const RescuedStore&) = delete;
  RescuedStore& operator=(const RescuedStore&) = delete;
  ~RescuedStore() {
    std::error_code left_for_the_next_start;
    if (!IsWholeAndStaged()) fs::remove_all(staged_, left_for_the_next_start);
    fs::remove(staged_.parent_path(), left_for_the_next_start);
  }

  OpenedStore Open(StorageThread::Access access) {
    if (!home_.is_known()) return Create();
    if (access == StorageThread::Access::kWrite && IsWholeAndStaged()) {
      RETURN_IF_ERROR(PutStoreInPlace(staged_, store_path_, aside_));
      is_moved_ = true;
    }
    if (is_moved_ && home_.path() == staged_) {
      std::error_code in_use;
      fs::remove(staged_.parent_path(), in_use);
      if (std::error_code error; fs::exists(aside_, error)) RETURN_IF_ERROR(SyncDirectory(aside_));
      RETURN_IF_ERROR(SyncDirectory(store_path_.parent_path()));
      RETURN_IF_ERROR(home_.MoveTo(store_path_));
    }
    return home_.OpenAgain(access);
  }

 private:
  bool IsWholeAndStaged() const { return CheckStoreFormat(staged_).ok(); }

  OpenedStore Create() {
    std::error_code error;
    if (fs::create_directories(staged_, error)) fs::permissions(staged_, fs::perms::owner_all, error);
    return error ? FileError(error.value(), "create", staged_) : home_.OpenFirst(RocksStore::Mode::kCreate);
  }

  fs::path store_path_;
  fs::path staged_;
  fs::path aside_;
  Home home_;
  bool is_moved_ = false;
};

}  // namespace

StorageThread::Opener OpenerOfStore(const fs::path& store_path, const ColdReading& cold) {
  return [home = std::make_shared<Home>(store_path, cold)](StorageThread::Access access) -> OpenedStore {
    if (home->is_known()) return home->OpenAgain(access);
    RETURN_IF_ERROR(CheckStoreFormat(home->path()).status());
    return home->OpenFirst(RocksStore::Mode::kReadWrite);
  };
}

StorageThread::Opener OpenerOfRescuedStore(const fs::path& store_path, const RescueSite& site,
                                           const ColdReading& cold) {
  return [store = std::make_shared<RescuedStore>(store_path, site, cold)](StorageThread::Access access) {
    return store->Open(access);
  };
}

}  // namespace hotkv
