#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <filesystem>
#include <utility>
#include <vector>

#include "storage/file.h"

namespace hotkv {

// A copy of a store at one moment, for another process to open read-only. It is made in two steps, so that the slow
// one needs neither the store nor its thread. Nothing is synced: a checkpoint is of no use after a crash.
class Checkpoint {
 public:
  explicit Checkpoint(std::filesystem::path path) : path_(std::move(path)) {}

  // Takes hold of the first `bytes` of a file, which may be deleted afterwards. One that no longer grows is linked.
  absl::Status Hold(const std::filesystem::path& file, uint64_t bytes, bool growing);
  // Copies what could not be linked. Any thread may call it, even after the store is closed.
  absl::Status Finish();

 private:
  struct Held {
    File file;
    uint64_t bytes;
  };

  absl::Status Copy(const Held& held) const;

  std::filesystem::path path_;
  std::vector<Held> to_copy_;
};

}  // namespace hotkv
