#include "storage/file.h"

#include "limiter/base/status_macros.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace hotkv {

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0) return FileError(errno, "open", path);
  return File(descriptor, path);
}

absl::StatusOr<File> File::CreateUnnamed(const std::filesystem::path& directory) {
  std::string path = directory / "unnamed-XXXXXX";
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  if (descriptor < 0) return FileError(errno, "create a file in", directory);
  File file(descriptor, path);
  if (unlink(path.c_str()) != 0) return FileError(errno, "remove", path);
  return file;
}

absl::StatusOr<File> File::Duplicate(int descriptor, const std::filesystem::path& name) {
  const int duplicate = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (duplicate < 0) return FileError(errno, "use", name);
  return File(duplicate, name);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<size_t> File::ReadSome(std::span<char> bytes) const {
  const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor_, bytes.data(), bytes.size()));
  if (got < 0) return FileError(errno, "read", path_);
  return static_cast<size_t>(got);
}

absl::Status File::ReadAt(uint64_t offset, std::span<char> bytes) const {
  while (!bytes.empty()) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (got <= 0) return FileError(got < 0 ? errno : ENODATA, "read", path_);
    bytes = bytes.subspan(static_cast<size_t>(got));
    offset += static_cast<size_t>(got);
  }
  return absl::OkStatus();
}

absl::Status File::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(descriptor_, bytes.data(), bytes.size()));
    if (written < 0) return FileError(errno, "write", path_);
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const { return fsync(descriptor_) == 0 ? absl::OkStatus() : FileError(errno, "sync", path_); }

absl::Status FileError(int error_number, std::string_view action, const std::filesystem::path& path) {
  return absl::ErrnoToStatus(error_number, fmt::format("cannot {} {}", action, path.string()));
}

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path, size_t most_bytes) {
  ASSIGN_OR_RETURN(const File file, File::Open(path, O_RDONLY));
  std::string text;
  for (std::array<char, 4096> block{}; text.size() <= most_bytes;) {
    ASSIGN_OR_RETURN(const size_t got, file.ReadSome(block));
    if (got == 0) return text;
    text.append(block.data(), got);
  }
  return FileError(EFBIG, "read", path);
}

absl::Status RemoveTree(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::remove_all(path, error);
  return error ? FileError(error.value(), "remove", path) : absl::OkStatus();
}

absl::Status SyncDirectory(const std::filesystem::path& path) {
  const absl::StatusOr<File> directory = File::Open(path, O_RDONLY | O_DIRECTORY);
  return directory.ok() ? directory->Sync() : directory.status();
}

}  // namespace hotkv
