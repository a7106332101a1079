#include "storage/rocks/rocks_store.h"

#include <fcntl.h>
#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstring>
#include <vector>

#include "limiter/base/status_macros.h"
#include "storage/layout.h"
#include "storage/rocks/cold_guard.h"
#include "storage/rocks/manifest_guard.h"
#include "storage/rocks/options.h"
#include "storage/rocks/spares.h"
#include "storage/rocks/status.h"
#include "storage/store_directory.h"

namespace hotkv {
namespace {

// In the default family, and hidden from Scan. Each batch adds one to it instead of setting it, so that the sum also
// falls short when the lost batches are not the last.
constexpr std::string_view kBatchCountKey = "batches";
constexpr std::string_view kOneBatch("\1\0\0\0\0\0\0\0", sizeof(uint64_t));

// RocksDB says which write-ahead log is damaged only in a warning, and a read-only store has no file for warnings.
class DamagedLogListener final : public rocksdb::Logger {
 public:
  DamagedLogListener() : Logger(rocksdb::WARN_LEVEL) {}

  using Logger::Logv;
  __attribute__((format(printf, 2, 0))) void Logv(const char* format, va_list arguments) override {
    std::array<char, PATH_MAX> buffer{};
    std::vsnprintf(buffer.data(), buffer.size(), format, arguments);
    const std::string_view warning = buffer.data();
    const size_t end = warning.rfind(": dropping ");
    if (end != std::string_view::npos) file_ = std::filesystem::path(warning.substr(0, end)).filename();
  }

  const std::string& file() const { return file_; }

 private:
  std::string file_;
};

// If a compaction finds that range deletions leave no row, it still writes an empty table, and Debian's RocksDB aborts
// the process if that write fails. So each range deletion leaves a stub: a row with no value, which Scan hides.
//
// A stub within the range adds no overlap between tables, and the next fold's range takes it away. No later range would
// cover a dropped limiter's, so those share one key.
rocksdb::Slice StubKey(const Batch::Write& range) {
  return range.family == Family::kLimiters ? rocksdb::Slice() : rocksdb::Slice(range.key);
}

rocksdb::Status AddToRocks(const Batch::Write& write, rocksdb::ColumnFamilyHandle* family, rocksdb::WriteBatch& rows) {
  if (write.kind == Batch::Write::Kind::kPut) return rows.Put(family, write.key, write.value);
  if (write.kind == Batch::Write::Kind::kDelete) return rows.Delete(family, write.key);
  const rocksdb::Status status = rows.DeleteRange(family, write.key, write.value);
  return status.ok() ? rows.Put(family, StubKey(write), {}) : status;
}

// No new event lies among the old ones, so no compaction would come by to take away the tables that have only those.
rocksdb::Status DropTablesOfOldEvents(const Batch& batch, rocksdb::DB& db, rocksdb::ColumnFamilyHandle* events) {
  rocksdb::Status status;
  for (const Batch::Write& write : batch.writes()) {
    if (!status.ok() || write.family != Family::kEvents || write.kind != Batch::Write::Kind::kDeleteRange) continue;
    const rocksdb::Slice begin(write.key);
    const rocksdb::Slice end(write.value);
    status = rocksdb::DeleteFilesInRange(&db, events, &begin, &end, /*include_end=*/false);
  }
  return status;
}

}  // namespace

RocksStore::RocksStore() = default;

absl::StatusOr<std::unique_ptr<RocksStore>> RocksStore::Open(const std::filesystem::path& path, Mode mode,
                                                             rocksdb::Env* env, const ColdReading& cold) {
  const auto cold_guard = std::make_shared<ColdGuard>(path);
  if (mode != Mode::kCreate) {
    // Opening to write deletes each file that a damaged MANIFEST no longer names, so look first.
    auto look = OpenOnce(path, Mode::kReadOnly, env, cold, cold_guard);
    if (mode != Mode::kReadOnly && !look.ok()) {
      cold_guard->Mend(absl::DataLossError("any table"));
      look = OpenOnce(path, Mode::kReadOnly, env, cold, cold_guard);
    }
    if (look.ok()) (*look)->mends_ = mode != Mode::kReadOnly;
    if (!look.ok() || mode == Mode::kReadOnly || mode == Mode::kStandIn) return look;
    if (mode != Mode::kReopen) RETURN_IF_ERROR((*look)->VerifyTables());
    RemoveStraySpares(path);
    for (const TableFile& table : (*look)->TableFiles()) {
      if (table.family == Family::kCold && !HasSpare(table.path)) WriteSpare(table.path);
    }
  }
  ASSIGN_OR_RETURN(std::unique_ptr<RocksStore> store, OpenOnce(path, mode, env, cold, cold_guard));
  store->mends_ = true;
  ASSIGN_OR_RETURN(store->count_file_, BatchCountFile::Open(path));
  ASSIGN_OR_RETURN(store->directory_, File::Open(path, O_RDONLY | O_DIRECTORY));
  store->format_ = CheckStoreFormat(path).value_or(0);
  return store;
}

absl::StatusOr<std::unique_ptr<RocksStore>> RocksStore::OpenOnce(const std::filesystem::path& path, Mode mode,
                                                                 rocksdb::Env* env, const ColdReading& cold,
                                                                 const std::shared_ptr<ColdGuard>& cold_guard) {
  rocksdb::DBOptions options = DatabaseOptions();
  options.create_if_missing = options.create_missing_column_families = options.error_if_exists = mode == Mode::kCreate;
  options.max_open_files += cold.more_open_files;
  options.use_direct_reads = options.use_direct_io_for_flush_and_compaction = cold.direct;
  if (env != nullptr) options.env = env;
  const auto damaged_log = std::make_shared<DamagedLogListener>();
  if (mode == Mode::kReadOnly) options.info_log = damaged_log;
  const auto guard = std::make_shared<ManifestGuard>();
  if (mode != Mode::kReadOnly) options.listeners.insert(options.listeners.end(), {guard, cold_guard});
  // If they cannot be listed, the opening says why.
  std::vector<std::string> names;
  rocksdb::DB::ListColumnFamilies(options, path, &names).PermitUncheckedError();
  std::vector<rocksdb::ColumnFamilyDescriptor> families;
  std::vector<size_t> places;
  for (size_t i = 0; i < kFamilyCount; ++i) {
    const auto family = static_cast<Family>(i);
    if (IsOptional(family) && std::ranges::count(names, NameOf(family)) == 0) continue;
    places.push_back(i);
    families.push_back(DescribeFamily(family, cold, /*compacts_by_itself=*/mode != Mode::kRewrite));
  }
  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status = mode == Mode::kReadOnly
                                     ? rocksdb::DB::OpenForReadOnly(options, path, families, &handles, &db)
                                     : rocksdb::DB::Open(options, path, families, &handles, &db);
  if (status.IsCorruption() && !damaged_log->file().empty()) {
    return absl::DataLossError(status.ToString() + " in the write-ahead log " + damaged_log->file());
  }
  if (!status.ok()) return FromRocks(status);
  std::unique_ptr<RocksStore> store(new RocksStore());
  store->db_.reset(db);
  store->cold_ = cold;
  store->cold_guard_ = cold_guard;
  store->compacts_by_itself_ = mode != Mode::kRewrite;
  guard->Watch(db);
  for (size_t i = 0; i < handles.size(); ++i) store->handles_.at(places[i]) = handles[i];
  RETURN_IF_ERROR(store->ReadBatchCount());
  RETURN_IF_ERROR(BatchCountFile::Check(path, store->batches_));
  return store;
}

absl::Status RocksStore::ReadBatchCount() {
  std::string value;
  const rocksdb::Status status = db_->Get({}, handle(Family::kDefault), kBatchCountKey, &value);
  if (!status.ok()) return status.IsNotFound() ? absl::OkStatus() : FromRocks(status);
  if (value.size() != sizeof batches_) return absl::DataLossError("the count of batches is damaged");
  std::memcpy(&batches_, value.data(), sizeof batches_);
  return absl::OkStatus();
}

RocksStore::~RocksStore() {
  closing_ = true;
  if (compactor_.joinable() || merge_.valid()) rocksdb::CancelAllBackgroundWork(db_.get());
  if (compactor_.joinable()) compactor_.join();
  if (merge_.valid()) merge_.wait();
  for (rocksdb::ColumnFamilyHandle* family : AllHandles())
    db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  // Every successful write was synced, so a failure here loses nothing.
  db_->Close().PermitUncheckedError();
}

absl::Status RocksStore::Write(const Batch& batch) {
  // Each format reads the rows of those before it, so this is all that an upgrade takes.
  if (failure_.ok() && format_ > 0 && format_ < kStoreFormat) failure_ = MarkFormat();
  for (const Batch::Write& write : batch.writes()) {
    if (handle(write.family) == nullptr && failure_.ok()) failure_ = CreateFamily(write.family);
  }
  if (!failure_.ok()) return failure_;
  rocksdb::WriteBatch rows(batch.bytes());
  rocksdb::Status status = rows.Merge(handle(Family::kDefault), kBatchCountKey, kOneBatch);
  for (const Batch::Write& write : batch.writes()) {
    if (status.ok()) status = AddToRocks(write, handle(write.family), rows);
  }
  rocksdb::WriteOptions synced;
  synced.sync = true;
  failure_ = FromRocks(status.ok() ? db_->Write(synced, &rows) : status);
  if (failure_.ok()) count_file_->Record(++batches_);
  if (failure_.ok() && batch.completes_store()) failure_ = MarkFormat();
  if (failure_.ok()) failure_ = CheckPresence();
  if (failure_.ok()) failure_ = FromRocks(DropTablesOfOldEvents(batch, *db_, handle(Family::kEvents)));
  if (!failure_.ok()) return failure_;
  TendColdTables();
  // Deleted rows live on in memtables, log files and tables until every family has been flushed.
  return batch.reclaim() ? FlushAll(/*wait=*/false) : absl::OkStatus();
}

absl::Status RocksStore::MarkFormat() {
  format_ = kStoreFormat;
  return WriteStoreFormat(directory_->path());
}

absl::Status RocksStore::CreateFamily(Family family) {
  const rocksdb::ColumnFamilyDescriptor described = DescribeFamily(family, cold_, compacts_by_itself_);
  rocksdb::ColumnFamilyHandle* created = nullptr;
  const rocksdb::Status status = db_->CreateColumnFamily(described.options, described.name, &created);
  handles_.at(static_cast<size_t>(family)) = created;
  return FromRocks(status);
}

std::vector<rocksdb::ColumnFamilyHandle*> RocksStore::AllHandles() const {
  std::vector<rocksdb::ColumnFamilyHandle*> all(handles_.begin(), handles_.end());
  std::erase(all, nullptr);
  return all;
}

absl::Status RocksStore::Flush() { return FlushAll(/*wait=*/true); }

absl::Status RocksStore::FlushAll(bool wait) {
  rocksdb::FlushOptions options;
  options.wait = wait;
  options.allow_write_stall = true;
  if (failure_.ok()) failure_ = FromRocks(db_->Flush(options, AllHandles()));
  return failure_;
}

absl::Status RocksStore::Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) {
  std::optional<std::string> resume;
  absl::Status status = ScanOnce(family, begin, end, visit, resume);
  // It goes on for as long as it gets further.
  for (std::optional<std::string> from; resume && resume != from && MayBeMended(status);) {
    from = std::exchange(resume, std::nullopt);
    status = ScanOnce(family, from.value(), end, visit, resume);
  }
  return status;
}

absl::Status RocksStore::ScanOnce(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit,
                                  std::optional<std::string>& resume) {
  if (handle(family) == nullptr || (!end.empty() && begin >= end)) return absl::OkStatus();
  const rocksdb::Slice upper_bound(end);
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  if (!end.empty()) options.iterate_upper_bound = &upper_bound;
  const std::unique_ptr<rocksdb::Iterator> row(db_->NewIterator(options, handle(family)));
  std::string next(begin);
  for (row->Seek(begin); row->Valid(); row->Next()) {
    const std::string_view key = row->key().ToStringView();
    next.assign(key).push_back('\0');
    if (row->value().empty() || (family == Family::kDefault && key == kBatchCountKey)) continue;
    RETURN_IF_ERROR(visit(key, row->value().ToStringView()));
  }
  if (family != Family::kCold || row->status().ok()) return FromRocks(row->status());
  resume = std::move(next);
  return FromColdRead(row->status());
}

std::vector<absl::StatusOr<std::string>> RocksStore::Get(Family family, std::span<const std::string> keys) {
  std::vector<absl::StatusOr<std::string>> found(keys.size(), std::string());
  if (handle(family) == nullptr) return found;
  const std::vector<rocksdb::Slice> slices(keys.begin(), keys.end());
  std::vector<rocksdb::PinnableSlice> values(keys.size());
  std::vector<rocksdb::Status> statuses(keys.size());
  db_->MultiGet({}, handle(family), keys.size(), slices.data(), values.data(), statuses.data());
  for (size_t i = 0; i < keys.size(); ++i) {
    if (MayBeMended(statuses[i].IsNotFound() ? absl::OkStatus() : FromColdRead(statuses[i]))) {
      values[i].Reset();
      statuses[i] = db_->Get({}, handle(family), slices[i], &values[i]);
    }
    if (statuses[i].ok()) found[i] = values[i].ToString();
    if (!statuses[i].ok() && !statuses[i].IsNotFound()) found[i] = FromColdRead(statuses[i]);
  }
  return found;
}

}  // namespace hotkv
