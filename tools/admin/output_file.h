#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>

#include "storage/file.h"

namespace hotkv::admin {

// Where a dump or a report goes. A file is for its owner only, and takes its name once it is whole and synced; until
// then an older file of that name stays as it is. A device or a pipe is just written to. There is one at a time.
//
// Until then the file has no name, so nothing is left however the process ends. On a file system that cannot do that,
// such as NFS, it has a hidden name, and the next dump into that directory removes what a killed one left.
class OutputFile {
 public:
  // "-" is standard output.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Open(const std::filesystem::path& path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Removes a file that was not committed, as a signal that ends the process does too.
  ~OutputFile();

  const File& file() const { return file_; }
  // False for a pipe, whose terminal belongs to the last command, and for the terminal itself.
  bool leaves_terminal_free() const;
  absl::Status Commit();

 private:
  explicit OutputFile(File file) : file_(std::move(file)) {}

  static absl::StatusOr<std::unique_ptr<OutputFile>> Direct(absl::StatusOr<File> file);
  // Errors call it `shown`.
  static absl::StatusOr<std::unique_ptr<OutputFile>> Hidden(const std::filesystem::path& directory,
                                                            const std::filesystem::path& shown);
  // Gives a file without a name the target's name, or a hidden one if that is taken.
  absl::Status Link();
  void SetPartial(const std::filesystem::path& path);

  File file_;
  // Empty for a device or a pipe.
  std::filesystem::path target_;
  // The hidden name, while the file has one.
  std::filesystem::path partial_;
};

}  // namespace hotkv::admin
