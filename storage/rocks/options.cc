#include "storage/rocks/options.h"

#include <rocksdb/convenience.h>
#include <rocksdb/listener.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/table.h>

#include <memory>
#include <string>

#include "storage/rocks/rocks_store.h"

namespace hotkv {
namespace {

constexpr size_t kMiB = size_t{1} << 20;

// Debian's RocksDB keeps its assertions, and a write after its own recovery from a failed log write aborts the process.
// The storage thread reopens the store instead.
class NoAutomaticRecovery final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

// RocksDB's own LOG file aborts the process at the line after one that a full disk refused. Nothing is lost without it:
// every error also comes back as a status.
class NoInfoLog final : public rocksdb::Logger {
 public:
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

rocksdb::ColumnFamilyOptions FamilyOptions(Family family) {
  const bool bulk = family == Family::kJournal || family == Family::kKeys;
  rocksdb::ColumnFamilyOptions options;
  options.write_buffer_size = bulk ? 16 * kMiB : 4 * kMiB;
  options.max_write_buffer_number = 4;
  // Bulk rows arrive in key order and leave by range, so one sorted level is enough: a flushed file moves there as it
  // is, and a range deletion meets what it deletes at once.
  options.num_levels = 2;
  options.level0_file_num_compaction_trigger = 1;
  options.compression = rocksdb::kNoCompression;
  if (family == Family::kDefault) {
    // For the count of batches. It is built in, and without it the first write would fail.
    rocksdb::MergeOperator::CreateFromString({}, "uint64add", &options.merge_operator).PermitUncheckedError();
  }
  // Rows are only ever scanned, once.
  rocksdb::BlockBasedTableOptions table;
  table.no_block_cache = true;
  // RocksDB 9 would write version 6, which RocksDB 7 cannot read. This way a store moves between the two.
  table.format_version = 5;
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

}  // namespace

rocksdb::DBOptions DatabaseOptions() {
  rocksdb::DBOptions options;
  // The default mode drops everything after a damaged log record without a word. This one accepts only a torn end.
  options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
  options.track_and_verify_wals_in_manifest = true;
  options.max_bgerror_resume_count = 0;
  options.listeners.push_back(std::make_shared<NoAutomaticRecovery>());
  // A rarely written family would otherwise pin old log files. This also bounds what a start has to read again.
  options.max_total_wal_size = 128 * kMiB;
  // Flushes reach the disk as they go, instead of in one burst that the next batch's sync would wait behind.
  options.bytes_per_sync = kMiB;
  options.allow_fallocate = false;
  options.max_open_files = RocksStore::kMaxOpenFiles - 16;
  options.table_cache_numshardbits = 0;
  options.max_manifest_file_size = 4 * kMiB;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.info_log = std::make_shared<NoInfoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

std::vector<rocksdb::ColumnFamilyDescriptor> FamilyDescriptors() {
  std::vector<rocksdb::ColumnFamilyDescriptor> descriptors;
  for (size_t i = 0; i < kFamilyCount; ++i) {
    const auto family = static_cast<Family>(i);
    descriptors.emplace_back(std::string(NameOf(family)), FamilyOptions(family));
  }
  return descriptors;
}

}  // namespace hotkv
