// How a RocksStore finds out that its files are damaged or gone.
#include <absl/strings/match.h>
#include <fcntl.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "limiter/base/status_macros.h"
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
    RETURN_IF_ERROR(VerifyTableFile(file.path));
  }
  return absl::OkStatus();
}

// Its files may have made way for another store's, under the same names.
void RocksStore::StopWriting() {
  closing_ = true;
  db_->DisableFileDeletions().PermitUncheckedError();
  rocksdb::CancelAllBackgroundWork(db_.get());
}

absl::Status RocksStore::ProbeDisk() {
  const std::filesystem::path probe = std::filesystem::path(db_->GetName()) / "PROBE";
  // An opening first moves the write-ahead log's rows into tables, where they take less room than in memory.
  uint64_t unflushed_bytes = 0;
  db_->GetAggregatedIntProperty(rocksdb::DB::Properties::kCurSizeAllMemTables, &unflushed_bytes);
  std::error_code error;
  const uint64_t free_bytes = std::filesystem::space(db_->GetName(), error).available;
  if (error) return absl::OkStatus();
  if (free_bytes < unflushed_bytes / 2) return FileError(ENOSPC, "write to", db_->GetName());
  const absl::StatusOr<File> file = File::Open(probe, O_WRONLY | O_CREAT | O_TRUNC);
  absl::Status status = file.ok() ? file->Write(std::string(size_t{64} << 10, 'p')) : file.status();
  if (status.ok()) status = file->Sync();
  unlink(probe.c_str());
  return status;
}

absl::Status RocksStore::CheckPresence() {
  RETURN_IF_ERROR(CheckInPlace(*directory_));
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
