#include "storage/file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <cerrno>

namespace hotkv {

absl::StatusOr<File> File::Open(const std::filesystem::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0600);
  if (descriptor < 0) return FileError(errno, "open", path);
  return File(descriptor, path);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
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

absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path) {
  constexpr size_t kMostBytes = size_t{16} << 20;
  const absl::StatusOr<File> file = File::Open(path, O_RDONLY);
  if (!file.ok()) return file.status();
  std::string text;
  for (std::array<char, 4096> block{}; text.size() <= kMostBytes;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file->descriptor(), block.data(), block.size()));
    if (got < 0) return FileError(errno, "read", path);
    if (got == 0) return text;
    text.append(block.data(), static_cast<size_t>(got));
  }
  return FileError(EFBIG, "read", path);
}

absl::Status SyncDirectory(const std::filesystem::path& path) {
  const absl::StatusOr<File> directory = File::Open(path, O_RDONLY | O_DIRECTORY);
  return directory.ok() ? directory->Sync() : directory.status();
}

}  // namespace hotkv
