#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_replace.h>
#include <rocksdb/status.h>

namespace hotkv {

// Damage becomes DataLoss.
inline absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  // Opening a store that has lost its CURRENT file, or a family, is an invalid argument to RocksDB.
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() || status.IsInvalidArgument()) {
    // RocksDB looks for a missing table file under LevelDB's name too, and reports that name.
    return absl::DataLossError(absl::StrReplaceAll(status.ToString(), {{".ldb: ", ".sst: "}}));
  }
  return absl::InternalError(status.ToString());
}

}  // namespace hotkv
