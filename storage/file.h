#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace hotkv {

// Owns a file descriptor.
class File {
 public:
  // As open(2), with O_CLOEXEC. A new file is for its owner only.
  static absl::StatusOr<File> Open(const std::filesystem::path& path, int flags);

  // Takes the descriptor over. Errors call it `path`.
  File(int descriptor, std::filesystem::path path) : descriptor_(descriptor), path_(std::move(path)) {}
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~File();

  // Empty, and gone when it is closed.
  static absl::StatusOr<File> CreateUnnamed(const std::filesystem::path& directory);
  // Another handle on an open descriptor, such as standard input. Errors call it `name`.
  static absl::StatusOr<File> Duplicate(int descriptor, const std::filesystem::path& name);

  // Gives the number of bytes read, which is 0 only at the end.
  absl::StatusOr<size_t> ReadSome(std::span<char> bytes) const;
  // Fills `bytes`. It is an error if the file ends first.
  absl::Status ReadAt(uint64_t offset, std::span<char> bytes) const;
  absl::Status Write(std::string_view bytes) const;
  absl::Status Sync() const;

  int descriptor() const { return descriptor_; }
  const std::filesystem::path& path() const { return path_; }

 private:
  int descriptor_;
  std::filesystem::path path_;
};

// "cannot <action> <path>: <errno's text>"
absl::Status FileError(int error_number, std::string_view action, const std::filesystem::path& path);

// For small files: more than 16 MiB is an error.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path, size_t most_bytes = size_t{16} << 20);

// It need not exist.
absl::Status RemoveTree(const std::filesystem::path& path);

// Makes the creation or renaming of a directory's entries durable.
absl::Status SyncDirectory(const std::filesystem::path& path);

}  // namespace hotkv
