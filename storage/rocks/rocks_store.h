#pragma once

#include <absl/status/statusor.h>

#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <future>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "storage/rocks/batch_count_file.h"
#include "storage/rocks/cold_reading.h"
#include "storage/store.h"

namespace rocksdb {
class ColumnFamilyHandle;
class DB;
class Env;
}  // namespace rocksdb

namespace hotkv {

class ColdGuard;

// A Store in RocksDB. The caller holds the data directory's lock, unless the path is a checkpoint of its own.
class RocksStore final : public Store {
 public:
  // kRewrite is kReadWrite for writing every page, in any order: nothing is compacted before StartCompaction.
  // Both first check every table file but those of cold rows. kReopen does not, and is for a store that this process
  // has had open before. kStandIn is kReadOnly for a store that this process writes at other times, so it may mend
  // tables.
  enum class Mode : uint8_t { kCreate, kReadWrite, kRewrite, kReopen, kStandIn, kReadOnly };

  struct TableFile {
    Family family;
    std::filesystem::path path;
    uint64_t bytes;
    std::string first_key;
    std::string last_key;
  };

  // The most files that it holds open, sockets aside.
  static constexpr int kMaxOpenFiles = 96;

  // Damage is a DataLoss status, unless a spare can mend it. `env` is for tests that bring their own file system.
  static absl::StatusOr<std::unique_ptr<RocksStore>> Open(const std::filesystem::path& path, Mode mode,
                                                          rocksdb::Env* env = nullptr, const ColdReading& cold = {});
  RocksStore(const RocksStore&) = delete;
  RocksStore& operator=(const RocksStore&) = delete;
  ~RocksStore() override;

  absl::Status Write(const Batch& batch) override;
  absl::Status Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) override;
  std::vector<absl::StatusOr<std::string>> Get(Family family, std::span<const std::string> keys) override;
  absl::Status SalvageColdRows(std::string_view begin, std::string_view end, const RowVisitor& visit) override;
  Findings TakeFindings() override;
  void StopWriting() override;
  absl::Status ProbeDisk() override;
  // Moves the write-ahead log into table files.
  absl::Status Flush() override;

  std::vector<TableFile> TableFiles() const;
  // Reads a whole table file, and checks every block's checksum.
  static absl::Status VerifyTableFile(const std::filesystem::path& path);

  // Both touch the write-ahead log, which aborts the process if another thread's write to it has just failed.
  absl::StatusOr<Checkpoint> StartCheckpoint(const std::filesystem::path& path) override;
  std::future<absl::Status> StartCompaction() override;

 private:
  struct Candidates;

  RocksStore();

  static absl::StatusOr<std::unique_ptr<RocksStore>> OpenOnce(const std::filesystem::path& path, Mode mode,
                                                              rocksdb::Env* env, const ColdReading& cold,
                                                              const std::shared_ptr<ColdGuard>& cold_guard);
  absl::Status ReadBatchCount();
  absl::Status MarkFormat();
  absl::Status CreateFamily(Family family);
  std::vector<rocksdb::ColumnFamilyHandle*> AllHandles() const;
  absl::Status VerifyTables() const;
  // Writes to a file that has been deleted succeed, so each one is followed by a look at the directory.
  absl::Status CheckPresence();
  absl::Status FindMissingFile() const;
  absl::Status FlushAll(bool wait);
  absl::Status CompactFamily(Family family);
  // If damage among the cold rows ends it, `resume` is the key from which it would have gone on.
  absl::Status ScanOnce(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit,
                        std::optional<std::string>& resume);
  // True if a read of cold rows that has ended so is worth one more try.
  bool MayBeMended(const absl::Status& status);
  // False if a compaction has taken a table away meanwhile.
  bool FindCandidates(Candidates& candidates);
  void TendColdTables();
  void MergeTablesAfter(uint64_t sequence);

  // Null for an optional family, until its first row.
  rocksdb::ColumnFamilyHandle* handle(Family family) const { return handles_.at(static_cast<size_t>(family)); }

  std::unique_ptr<rocksdb::DB> db_;
  std::array<std::atomic<rocksdb::ColumnFamilyHandle*>, kFamilyCount> handles_{};
  ColdReading cold_;
  bool compacts_by_itself_ = true;
  // How many were ever written.
  uint64_t batches_ = 0;
  // Both are empty if the store is read-only.
  std::optional<BatchCountFile> count_file_;
  std::optional<File> directory_;
  // As its FORMAT file says; 0 while a new store is being filled, and has none.
  int format_ = 0;
  std::chrono::steady_clock::time_point files_seen_at_;
  // The first failed write or flush. Debian's RocksDB aborts the process if it is made to write after one.
  absl::Status failure_;
  std::atomic<bool> closing_ = false;
  std::thread compactor_;

  std::shared_ptr<ColdGuard> cold_guard_;
  bool mends_ = false;
  absl::Status cold_damage_;
  // Once a compaction has met lasting damage, cold tables up to this sequence number are left alone.
  std::optional<uint64_t> frozen_up_to_;
  std::chrono::steady_clock::time_point tables_seen_at_;
  std::future<void> merge_;
};

}  // namespace hotkv
