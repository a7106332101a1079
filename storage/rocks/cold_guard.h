#pragma once

#include <absl/status/status.h>
#include <rocksdb/listener.h>

#include <atomic>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "limiter/base/mutex.h"

namespace hotkv {

// Keeps a damaged table of cold rows from harming the rest of a store. It looks after the tables' spares, and keeps a
// compaction that meets damage from failing every later write. Any thread may call it.
class ColdGuard final : public rocksdb::EventListener {
 public:
  explicit ColdGuard(std::filesystem::path store_path) : store_path_(std::move(store_path)) {}

  // Mends the table that the failure names, or all if it names none. False if that has been tried in vain before, so
  // that the damage is lasting.
  bool Mend(const absl::Status& damage);
  // The tables that it has mended since the last call.
  std::vector<std::string> TakeMended();
  // What has stopped a compaction of cold rows since the last call.
  absl::Status TakeDamage();
  // Something else has failed in the background, and RocksDB takes no more writes.
  bool has_failed() const { return has_failed_; }

  void OnTableFileCreated(const rocksdb::TableFileCreationInfo& table) override;
  void OnTableFileDeleted(const rocksdb::TableFileDeletionInfo& table) override;
  void OnSubcompactionCompleted(const rocksdb::SubcompactionJobInfo& job) override;
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override;

 private:
  std::filesystem::path store_path_;
  std::atomic<bool> has_failed_ = false;

  // Held while it mends, so that others who have met the same damage wait for the outcome.
  Mutex mending_;
  // By their messages, which name the block.
  std::set<std::string> tried_ ABSL_GUARDED_BY(mending_);

  Mutex mutex_;
  std::vector<std::string> mended_ ABSL_GUARDED_BY(mutex_);
  absl::Status damage_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace hotkv
