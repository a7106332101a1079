#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <utility>

#include "storage/file.h"

namespace hotkv {

// A file beside RocksDB's that says how many batches have been synced. RocksDB takes a write-ahead log that is missing,
// or has lost its end, for one that a crash cut short, and opens as it was before. This count tells the two apart.
//
// It is written after each sync and never synced itself, so it may lag behind the store but cannot run ahead of it.
class BatchCountFile {
 public:
  static absl::StatusOr<BatchCountFile> Open(const std::filesystem::path& store_path);
  // DataLoss if the store once held more batches than it does now. A missing or unreadable count proves nothing.
  static absl::Status Check(const std::filesystem::path& store_path, uint64_t batches);

  void Record(uint64_t batches) const;

 private:
  explicit BatchCountFile(File file) : file_(std::move(file)) {}

  File file_;
};

}  // namespace hotkv
