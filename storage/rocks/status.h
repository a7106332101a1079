#pragma once

#include <absl/status/status.h>
#include <rocksdb/status.h>

namespace hotkv {

// Damage becomes DataLoss.
inline absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  // Opening a store that has lost its CURRENT file, or a family, is an invalid argument to RocksDB.
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() || status.IsInvalidArgument()) {
    return absl::DataLossError(status.ToString());
  }
  return absl::InternalError(status.ToString());
}

}  // namespace hotkv
