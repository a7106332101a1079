#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <optional>

#include "storage/data_dir.h"
#include "storage/rocks/rocks_store.h"
#include "tools/admin/store/daemon_link.h"

namespace hotkv::admin {

// A store at one moment, for reading: a stopped one under a shared lock, or a running daemon's checkpoint.
class Snapshot {
 public:
  static absl::StatusOr<Snapshot> Open(const std::filesystem::path& data_dir);

  RocksStore& store() const { return *store_; }
  int format() const { return format_; }
  bool running() const { return daemon_.has_value(); }
  // The manifest's clock: when the store was last written.
  Now saved_at() const { return saved_at_; }
  // The moment that it shows: the checkpoint's, or for a stopped store the present. Its wall time is a whole
  // millisecond.
  Now now() const { return now_; }

  // Every failure to read the store goes through here, so that it names the store's files and not a checkpoint's, and
  // so that a checkpoint that went with its daemon is not taken for damage.
  absl::Status Explain(const absl::Status& failure);

 private:
  Snapshot(const std::filesystem::path& data_dir, int format)
      : data_dir_(data_dir), path_(DataDir::StorePath(data_dir)), format_(format) {}

  absl::Status HoldStill();
  absl::Status Load();

  std::filesystem::path data_dir_;
  std::filesystem::path path_;
  int format_;
  // One of these two keeps the files in place, for longer than the store is open.
  std::optional<DataDir> lock_;
  std::optional<DaemonLink> daemon_;
  std::unique_ptr<RocksStore> store_;
  Now saved_at_;
  Now now_;
};

}  // namespace hotkv::admin
