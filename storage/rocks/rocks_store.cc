#include "storage/rocks/rocks_store.h"

#include <rocksdb/db.h>
#include <rocksdb/write_batch.h>

#include <algorithm>
#include <vector>

#include "storage/rocks/options.h"

namespace hotkv {
namespace {

absl::Status FromRocks(const rocksdb::Status& status) {
  if (status.ok()) return absl::OkStatus();
  // Opening a store that has lost its CURRENT file, or a family, is an invalid argument to RocksDB.
  if (status.IsCorruption() || status.IsPathNotFound() || status.IsNotFound() || status.IsInvalidArgument()) {
    return absl::DataLossError(status.ToString());
  }
  return absl::InternalError(status.ToString());
}

}  // namespace

RocksStore::RocksStore() = default;

absl::StatusOr<std::unique_ptr<RocksStore>> RocksStore::Open(const std::filesystem::path& path, Mode mode,
                                                             rocksdb::Env* env) {
  rocksdb::DBOptions options = DatabaseOptions();
  options.create_if_missing = options.create_missing_column_families = options.error_if_exists = mode == Mode::kCreate;
  if (env != nullptr) options.env = env;

  std::vector<rocksdb::ColumnFamilyHandle*> handles;
  rocksdb::DB* db = nullptr;
  const rocksdb::Status status = mode == Mode::kReadOnly
                                     ? rocksdb::DB::OpenForReadOnly(options, path, FamilyDescriptors(), &handles, &db)
                                     : rocksdb::DB::Open(options, path, FamilyDescriptors(), &handles, &db);
  if (!status.ok()) return FromRocks(status);
  std::unique_ptr<RocksStore> store(new RocksStore());
  store->db_.reset(db);
  std::ranges::copy(handles, store->handles_.begin());
  return store;
}

RocksStore::~RocksStore() {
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
  if (!batch.reclaim()) return absl::OkStatus();

  // Deleted rows live on in memtables, log files and tables until every family has been flushed.
  rocksdb::FlushOptions in_background;
  in_background.wait = false;
  in_background.allow_write_stall = true;
  return FromRocks(db_->Flush(in_background, {handles_.begin(), handles_.end()}));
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
