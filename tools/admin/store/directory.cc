#include "tools/admin/store/directory.h"

#include <fmt/format.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "limiter/base/status_macros.h"
#include "storage/data_dir.h"

namespace hotkv::admin {

namespace fs = std::filesystem;

absl::StatusOr<int> FindStore(const fs::path& data_dir) {
  struct stat found{};
  if (stat(data_dir.c_str(), &found) != 0) return FileError(errno, "open the data directory", data_dir);
  const fs::path store = DataDir::StorePath(data_dir);
  if (stat(store.c_str(), &found) == 0) return CheckStoreFormat(store);
  if (errno != ENOENT) return FileError(errno, "open the data directory", data_dir);
  RETURN_IF_ERROR(RefuseStoreAsDataDir(data_dir));
  return absl::NotFoundError(data_dir.string() + " holds no store: is it hotkvd's data directory?");
}

absl::Status RefuseStoreAsDataDir(const fs::path& data_dir) {
  if (!CheckStoreFormat(data_dir).ok()) return absl::OkStatus();
  return absl::InvalidArgumentError(data_dir.string() + " is a store: give --data-dir the directory that holds it");
}

absl::Status BlameStore(const fs::path& data_dir, const absl::Status& failure) {
  if (!absl::IsDataLoss(failure)) return failure;
  return absl::DataLossError(
      fmt::format("the store in {} is damaged: {}", data_dir.string(), std::string(failure.message())));
}

uint64_t BytesIn(const fs::path& directory, std::string_view extension) {
  uint64_t bytes = 0;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(directory, error)) {
    // A running daemon may have deleted the file since it was listed.
    const uint64_t size = file.file_size(error);
    if (!error && (extension.empty() || file.path().extension() == extension)) bytes += size;
  }
  return bytes;
}

absl::StatusOr<fs::path> BecomeOwner(const fs::path& data_dir) {
  if (geteuid() != 0) return data_dir;
  struct stat owner{};
  if (stat(data_dir.c_str(), &owner) != 0) return FileError(errno, "open the data directory", data_dir);
  // A volume's top directory often stays root's, and is only writable by the service.
  if (owner.st_uid == 0 && stat(DataDir::StorePath(data_dir).c_str(), &owner) != 0) return data_dir;
  if (owner.st_uid == 0) return data_dir;
  // The owner may have no way through the directories above, as with a container's volume or systemd's DynamicUser.
  if (chdir(data_dir.c_str()) != 0) return FileError(errno, "enter", data_dir);
  if (setgroups(0, nullptr) != 0 || setgid(owner.st_gid) != 0 || setuid(owner.st_uid) != 0) {
    return FileError(errno, fmt::format("become user {}, the owner of", owner.st_uid), data_dir);
  }
  return ".";
}

}  // namespace hotkv::admin
