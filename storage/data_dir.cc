#include "storage/data_dir.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <string>

#include "storage/rocks/rocks_store.h"

namespace hotkv {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormatFile = "FORMAT";
constexpr std::string_view kFormatPrefix = "hotkvd store format ";

absl::Status WriteFormat(const fs::path& store_path) {
  const absl::StatusOr<File> file = File::Open(store_path / kFormatFile, O_WRONLY | O_CREAT | O_TRUNC);
  if (!file.ok()) return file.status();
  absl::Status status = file->Write(fmt::format("{}{}\n", kFormatPrefix, kStoreFormat));
  if (status.ok()) status = file->Sync();
  return status.ok() ? SyncDirectory(store_path) : status;
}

}  // namespace

absl::StatusOr<DataDir> DataDir::Lock(const fs::path& path) { return Flock(path, LOCK_EX); }

absl::StatusOr<DataDir> DataDir::LockShared(const fs::path& path) { return Flock(path, LOCK_SH); }

absl::StatusOr<DataDir> DataDir::Flock(const fs::path& path, int operation) {
  // The directory itself is the lock. RocksDB's own would not do: a refused open still rotates the live log file.
  absl::StatusOr<File> lock = File::Open(path, O_RDONLY | O_DIRECTORY);
  if (!lock.ok()) return lock.status();
  if (flock(lock->descriptor(), operation | LOCK_NB) == 0) return DataDir(path, *std::move(lock));
  if (errno != EWOULDBLOCK) return FileError(errno, "lock", path);
  return absl::UnavailableError(
      fmt::format("the data directory {} is in use by another hotkvd or hotkv-admin", path.string()));
}

absl::StatusOr<DataDir> DataDir::CreateAndLock(const fs::path& path) {
  std::error_code error;
  if (fs::create_directories(path, error)) {
    fs::permissions(path, fs::perms::owner_all, error);
    if (absl::Status status = SyncDirectory(path / ".."); !status.ok()) return status;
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
  std::error_code error;
  // A link whose target is gone, such as a volume that is not mounted, is not a missing store.
  if (fs::symlink_status(store_path(), error).type() != fs::file_type::not_found) return absl::OkStatus();
  const fs::path staging = path_ / "store.new";
  fs::remove_all(staging, error);
  if (error) return FileError(error.value(), "remove", staging);
  if (absl::Status status = CreateStore(staging, NewManifest(wall_us)); !status.ok()) return status;
  fs::rename(staging, store_path(), error);
  return error ? FileError(error.value(), "rename", staging) : SyncDirectory(path_);
}

absl::Status CreateStore(const fs::path& store_path, const Manifest& manifest) {
  if (mkdir(store_path.c_str(), 0700) != 0) return FileError(errno, "create", store_path);
  const auto store = RocksStore::Open(store_path, RocksStore::Mode::kCreate);
  if (!store.ok()) return store.status();
  Batch batch;
  PutManifest(batch, manifest);
  const absl::Status status = (*store)->Write(batch);
  return status.ok() ? WriteFormat(store_path) : status;
}

absl::StatusOr<int> CheckStoreFormat(const fs::path& store_path) {
  const fs::path path = store_path / kFormatFile;
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  if (absl::IsNotFound(text.status())) return absl::DataLossError(path.string() + " is missing");
  if (!text.ok()) return text.status();
  int format = 0;
  if (!text->starts_with(kFormatPrefix) || !absl::SimpleAtoi(text->substr(kFormatPrefix.size()), &format) ||
      format < 1) {
    return absl::DataLossError(path.string() + " does not name a store format");
  }
  if (format <= kStoreFormat) return format;
  return absl::UnimplementedError(fmt::format("the store {} has format {}, and version " HOTKV_VERSION
                                              " reads only up to {}: run the newer "
                                              "version that wrote it. Nothing was changed",
                                              store_path.string(), format, kStoreFormat));
}

}  // namespace hotkv
