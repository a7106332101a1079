#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>

#include "storage/file.h"

namespace hotkv::admin {

// Where a dump goes. A file is for its owner only, and takes its name once it is whole and synced; until then an older
// file of that name stays as it is. A device or a pipe is just written to. There is one at a time.
class OutputFile {
 public:
  // "-" is standard output.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Open(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Removes a file that was not committed, as a signal that ends the process does too.
  ~OutputFile();

  const File& file() const { return file_; }
  absl::Status Commit();

 private:
  explicit OutputFile(File file) : file_(std::move(file)) {}

  static absl::StatusOr<std::unique_ptr<OutputFile>> Direct(absl::StatusOr<File> file);

  File file_;
  std::filesystem::path target_;
  // Empty when there is nothing to rename.
  std::filesystem::path partial_;
};

}  // namespace hotkv::admin
