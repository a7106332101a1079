#include "storage/store_directory.h"

#include <absl/strings/numbers.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "limiter/base/status_macros.h"
#include "storage/layout.h"

namespace hotkv {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kFormatPrefix = "hotkvd store format ";
constexpr const char* kDisplacedMark = "hotkv/displaced";

absl::Status Displaced(const std::string& message) {
  absl::Status status = absl::DataLossError(message);
  status.SetPayload(kDisplacedMark, {});
  return status;
}

}  // namespace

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

absl::Status WriteStoreFormat(const fs::path& store_path) {
  const fs::path staged = store_path / "FORMAT.new";
  ASSIGN_OR_RETURN(const File file, File::Open(staged, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(file.Write(fmt::format("{}{}\n", kFormatPrefix, kStoreFormat)));
  RETURN_IF_ERROR(file.Sync());
  RETURN_IF_ERROR(Rename(staged, store_path / kFormatFile));
  return SyncDirectory(store_path);
}

absl::Status CheckInPlace(const File& directory) {
  struct stat opened{};
  struct stat named{};
  if (fstat(directory.descriptor(), &opened) != 0 || stat(directory.path().c_str(), &named) != 0) {
    if (errno != ENOENT && errno != ENOTDIR) return FileError(errno, "look at", directory.path());
    return Displaced(directory.path().string() + " has been removed or moved");
  }
  if (opened.st_dev == named.st_dev && opened.st_ino == named.st_ino) return absl::OkStatus();
  return Displaced(directory.path().string() + " has been replaced by another directory");
}

bool IsDisplaced(const absl::Status& status) { return status.GetPayload(kDisplacedMark).has_value(); }

absl::Status Rename(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : FileError(errno, "rename", from);
}

absl::Status ExchangeDirectories(const fs::path& fresh, const fs::path& current) {
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, current.c_str(), RENAME_EXCHANGE) == 0) return absl::OkStatus();
  if (errno != EINVAL && errno != ENOSYS) return FileError(errno, "replace", current);
  // NFS has no such step.
  const fs::path waiting = fresh.string() + ".new";
  RETURN_IF_ERROR(Rename(fresh, waiting));
  RETURN_IF_ERROR(Rename(current, fresh));
  absl::Status status = Rename(waiting, current);
  if (!status.ok()) Rename(fresh, current).IgnoreError();
  return status;
}

}  // namespace hotkv
