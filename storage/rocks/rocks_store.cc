#include "storage/rocks/rocks_store.h"

#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <vector>

#include "storage/rocks/options.h"
#include "storage/rocks/status.h"

namespace hotkv {
namespace {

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

}  // namespace

RocksStore::RocksStore() = default;

absl::StatusOr<std::unique_ptr<RocksStore>> RocksStore::Open(const std::filesystem::path& path, Mode mode,
                                                             rocksdb::Env* env) {
  rocksdb::DBOptions options = DatabaseOptions();
  options.create_if_missing = options.create_missing_column_families = options.error_if_exists = mode == Mode::kCreate;
  if (env != nullptr) options.env = env;
  const auto damaged_log = std::make_shared<DamagedLogListener>();
  if (mode == Mode::kReadOnly) options.info_log = damaged_log;
  std::vector<rocksdb::ColumnFamilyDescriptor> families = FamilyDescriptors();
  for (auto& family : families) family.options.disable_auto_compactions = mode == Mode::kRewrite;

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
  std::ranges::copy(handles, store->handles_.begin());
  return store;
}

RocksStore::~RocksStore() {
  if (compactor_.joinable()) {
    closing_ = true;
    rocksdb::CancelAllBackgroundWork(db_.get());
    compactor_.join();
  }
  for (rocksdb::ColumnFamilyHandle* family : handles_) db_->DestroyColumnFamilyHandle(family).PermitUncheckedError();
  // Every successful write was synced, so a failure here loses nothing.
  db_->Close().PermitUncheckedError();
}

absl::Status RocksStore::Write(const Batch& batch) {
  rocksdb::WriteBatch rows(batch.bytes());
  for (const Batch::Write& write : batch.writes()) {
    using Kind = Batch::Write::Kind;
    rocksdb::Status status;
    if (write.kind == Kind::kPut) status = rows.Put(handle(write.family), write.key, write.value);
    if (write.kind == Kind::kDelete) status = rows.Delete(handle(write.family), write.key);
    if (write.kind == Kind::kDeleteRange) status = rows.DeleteRange(handle(write.family), write.key, write.value);
    if (!status.ok()) return FromRocks(status);
  }
  rocksdb::WriteOptions synced;
  synced.sync = true;
  if (const rocksdb::Status status = db_->Write(synced, &rows); !status.ok()) return FromRocks(status);
  // Deleted rows live on in memtables, log files and tables until every family has been flushed.
  return batch.reclaim() ? FlushAll(/*wait=*/false) : absl::OkStatus();
}

absl::Status RocksStore::Settle() { return FlushAll(/*wait=*/true); }

absl::Status RocksStore::FlushAll(bool wait) {
  rocksdb::FlushOptions options;
  options.wait = wait;
  options.allow_write_stall = true;
  return FromRocks(db_->Flush(options, {handles_.begin(), handles_.end()}));
}

absl::Status RocksStore::Scan(Family family, std::string_view begin, std::string_view end, const RowVisitor& visit) {
  if (!end.empty() && begin >= end) return absl::OkStatus();
  const rocksdb::Slice upper_bound(end);
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  if (!end.empty()) options.iterate_upper_bound = &upper_bound;
  const std::unique_ptr<rocksdb::Iterator> row(db_->NewIterator(options, handle(family)));
  for (row->Seek(begin); row->Valid(); row->Next()) {
    if (absl::Status status = visit(row->key().ToStringView(), row->value().ToStringView()); !status.ok())
      return status;
  }
  return FromRocks(row->status());
}

}  // namespace hotkv
