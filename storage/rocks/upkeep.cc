// What an operator asks of a RocksStore: a checkpoint, a compaction, a look at its files.
#include <fcntl.h>
#include <rocksdb/db.h>
#include <rocksdb/sst_file_reader.h>
#include <rocksdb/version.h>
#include <sys/stat.h>

#include <cerrno>
#include <chrono>
#include <string>

#include "limiter/base/status_macros.h"
#include "storage/rocks/cold_guard.h"
#include "storage/rocks/rocks_store.h"
#include "storage/rocks/status.h"

namespace hotkv {
namespace {

absl::Status AddLiveFiles(rocksdb::DB& db, const std::filesystem::path& path, Checkpoint& checkpoint) {
  rocksdb::LiveFilesStorageInfoOptions without_flush;
  without_flush.wal_size_for_flush = UINT64_MAX;
  std::vector<rocksdb::LiveFileStorageInfo> files;
  RETURN_IF_ERROR(FromRocks(db.GetLiveFilesStorageInfo(without_flush, &files)));
  for (const rocksdb::LiveFileStorageInfo& file : files) {
    if (file.replacement_contents.empty()) {
      const std::filesystem::path original = std::filesystem::path(file.directory) / file.relative_filename;
      RETURN_IF_ERROR(checkpoint.Hold(original, file.size, file.trim_to_size));
    } else {
      ASSIGN_OR_RETURN(const File made, File::Open(path / file.relative_filename, O_WRONLY | O_CREAT | O_EXCL));
      RETURN_IF_ERROR(made.Write(file.replacement_contents));
    }
  }
  return absl::OkStatus();
}

// A full memtable is no sign of that, since one of cold rows waits for others to fill.
bool IsFlushing(rocksdb::DB& db, rocksdb::ColumnFamilyHandle* family) {
  uint64_t pending = 0;
  uint64_t running = 0;
  db.GetIntProperty(family, rocksdb::DB::Properties::kMemTableFlushPending, &pending);
  db.GetIntProperty(family, rocksdb::DB::Properties::kNumRunningFlushes, &running);
  return pending + running > 0;
}

// Undoes one call, and not ManifestGuard's too. RocksDB 9 always counts them, and 7 has to be asked to.
rocksdb::Status UndoDisableFileDeletions(rocksdb::DB& db) {
#if ROCKSDB_MAJOR >= 9
  return db.EnableFileDeletions();
#else
  return db.EnableFileDeletions(/*force=*/false);
#endif
}

}  // namespace

std::vector<RocksStore::TableFile> RocksStore::TableFiles() const {
  std::vector<TableFile> files;
  for (size_t i = 0; i < kFamilyCount; ++i) {
    if (handles_.at(i) == nullptr) continue;
    rocksdb::ColumnFamilyMetaData family;
    db_->GetColumnFamilyMetaData(handles_.at(i), &family);
    for (const rocksdb::LevelMetaData& level : family.levels) {
      for (const rocksdb::SstFileMetaData& file : level.files) {
        files.push_back({.family = static_cast<Family>(i),
                         .path = std::filesystem::path(file.directory) / file.relative_filename,
                         .bytes = file.size,
                         .first_key = file.smallestkey,
                         .last_key = file.largestkey});
      }
    }
  }
  return files;
}

absl::Status RocksStore::VerifyTableFile(const std::filesystem::path& path) {
  rocksdb::SstFileReader reader((rocksdb::Options()));
  const rocksdb::Status opened = reader.Open(path);
  return FromRocks(opened.ok() ? reader.VerifyChecksum() : opened);
}

// RocksDB's own Checkpoint does both steps in one call, and syncs the log and every copy.
absl::StatusOr<Checkpoint> RocksStore::StartCheckpoint(const std::filesystem::path& path) {
  if (mkdir(path.c_str(), 0700) != 0) return FileError(errno, "create", path);
  RETURN_IF_ERROR(FromRocks(db_->DisableFileDeletions()));
  Checkpoint checkpoint(path);
  absl::Status status = AddLiveFiles(*db_, path, checkpoint);
  status.Update(FromRocks(UndoDisableFileDeletions(*db_)));
  if (!status.ok()) return status;
  return checkpoint;
}

std::future<absl::Status> RocksStore::StartCompaction() {
  if (compactor_.joinable()) compactor_.join();
  std::packaged_task<absl::Status()> compact([this, flushed = FlushAll(/*wait=*/false)] {
    absl::Status status = flushed;
    for (size_t i = 0; status.ok() && i < kFamilyCount; ++i) status = CompactFamily(static_cast<Family>(i));
    return status;
  });
  std::future<absl::Status> result = compact.get_future();
  compactor_ = std::thread(std::move(compact));
  return result;
}

// CompactRange would flush, and so touch the write-ahead log from this thread. CompactFiles does not.
absl::Status RocksStore::CompactFamily(Family family) {
  if (handle(family) == nullptr) return absl::OkStatus();
  rocksdb::CompactionOptions options;
  options.compression = rocksdb::kDisableCompressionOption;
  options.output_file_size_limit = db_->GetOptions(handle(family)).target_file_size_base;
  for (; !closing_; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    if (cold_guard_->has_failed()) {
      return absl::InternalError("a table file could not be rewritten: the disk is full, or the store is damaged");
    }
    if (IsFlushing(*db_, handle(family))) continue;
    std::vector<std::string> names;
    for (const TableFile& file : TableFiles()) {
      if (file.family == family) names.push_back(file.path);
    }
    if (names.empty()) return absl::OkStatus();
    const rocksdb::Status status =
        db_->CompactFiles(options, handle(family), names, db_->NumberLevels(handle(family)) - 1);
    // Either means that one of RocksDB's own compactions has taken a file since the list was made.
    if (status.IsAborted() || status.IsInvalidArgument() || closing_) continue;
    if (family != Family::kCold || !absl::IsDataLoss(FromColdRead(status))) return FromRocks(status);
    if (!cold_guard_->Mend(FromColdRead(status))) return WithColdAdvice(FromColdRead(status));
  }
  return absl::CancelledError("the store was closed during the compaction");
}

}  // namespace hotkv
