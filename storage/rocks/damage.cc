// How a RocksStore finds out that its files are damaged or gone.
#include <absl/strings/match.h>
#include <rocksdb/db.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "storage/rocks/rocks_store.h"
#include "storage/rocks/status.h"
#include "storage/store_directory.h"

namespace hotkv {
namespace {

bool IsGone(const std::string& path) { return access(path.c_str(), F_OK) != 0 && errno == ENOENT; }

}  // namespace

// Loading reads only the live rows. A compaction would meet the others later, and fail every write from then on.
// Cold rows are too many to wait for, and each is checked when it is read.
absl::Status RocksStore::VerifyTables() const {
  for (const TableFile& file : TableFiles()) {
    if (file.family == Family::kCold) continue;
    if (absl::Status status = VerifyTableFile(file.path); !status.ok()) return status;
  }
  return absl::OkStatus();
}

absl::Status RocksStore::CheckPresence() {
  if (absl::Status status = CheckInPlace(*directory_); !status.ok()) return status;
  std::unique_ptr<rocksdb::LogFile> log;
  if (const rocksdb::Status status = db_->GetCurrentWalFile(&log); !status.ok()) {
    if (!status.IsPathNotFound()) return FromRocks(status);
    return absl::DataLossError("the write-ahead log (*.log) has been removed from " + directory_->path().string());
  }
  // A batch is written at least once a second, and up to thousands of times.
  const auto now = std::chrono::steady_clock::now();
  if (now - files_seen_at_ < std::chrono::milliseconds(500)) return absl::OkStatus();
  files_seen_at_ = now;
  return FindMissingFile();
}

absl::Status RocksStore::FindMissingFile() const {
  const auto live_files = [this] {
    std::vector<std::string> names;
    uint64_t manifest_bytes = 0;
    db_->GetLiveFiles(names, &manifest_bytes, /*flush_memtable=*/false).PermitUncheckedError();
    return names;
  };
  for (const std::string& name : live_files()) {
    const std::string path = directory_->path().string() + name;
    if (absl::StartsWith(name, "/OPTIONS") || !IsGone(path)) continue;
    // A compaction may have replaced it since the list was made.
    if (std::ranges::count(live_files(), name) > 0) return absl::DataLossError(path + " has been removed");
  }
  const std::string format = directory_->path() / kFormatFile;
  return format_ > 0 && IsGone(format) ? absl::DataLossError(format + " has been removed") : absl::OkStatus();
}

}  // namespace hotkv
