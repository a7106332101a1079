#include "storage/rocks/options.h"

#include <rocksdb/cache.h>
#include <rocksdb/convenience.h>
#include <rocksdb/filter_policy.h>
#include <rocksdb/listener.h>
#include <rocksdb/merge_operator.h>
#include <rocksdb/table.h>
#include <rocksdb/utilities/table_properties_collectors.h>

#include <memory>
#include <string>

#include "storage/cold/background.h"
#include "storage/rocks/rocks_store.h"

namespace hotkv {
namespace {

constexpr size_t kMiB = size_t{1} << 20;
// RocksDB 9 would write version 6, which RocksDB 7 cannot read. This way a store moves between the two.
constexpr uint32_t kTableFormat = 5;

// Debian's RocksDB keeps its assertions, and a write after its own recovery from a failed log write aborts the process.
// The storage thread reopens the store instead.
class NoAutomaticRecovery final : public rocksdb::EventListener {
 public:
  void OnErrorRecoveryBegin(rocksdb::BackgroundErrorReason /*reason*/, rocksdb::Status /*error*/,
                            bool* auto_recovery) override {
    *auto_recovery = false;
  }
};

class YieldingColdCompactions final : public rocksdb::EventListener {
 public:
  void OnCompactionBegin(rocksdb::DB* /*db*/, const rocksdb::CompactionJobInfo& job) override {
    if (job.cf_name == NameOf(Family::kCold)) YieldToHotKeys(ColdWork::kCompacting);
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
  table.format_version = kTableFormat;
  if (family == Family::kEvents) {
    // Each flush spans all its keys, since streams grow at one end and shrink at the other. With one level, each would
    // rewrite all of it. Compression leaves room for the rows that are deleted and not yet gone.
    options.num_levels = 4;
    options.level0_file_num_compaction_trigger = 2;
    options.level_compaction_dynamic_level_bytes = true;
    options.max_bytes_for_level_base = options.target_file_size_base = 4 * kMiB;
    options.compression = rocksdb::kLZ4Compression;
    table.block_size = 16 << 10;
  }
  options.table_factory.reset(rocksdb::NewBlockBasedTableFactory(table));
  return options;
}

rocksdb::ColumnFamilyOptions ColdOptions(const ColdReading& cold) {
  rocksdb::ColumnFamilyOptions options;
  // Removals come in no order, and a small memtable takes them with fewer cache misses. Several make one table, but
  // not many: a start after a crash inserts their rows again, twice.
  options.write_buffer_size = 4 * kMiB;
  options.min_write_buffer_number_to_merge = 4;
  options.max_write_buffer_number = 16;
  options.memtable_whole_key_filtering = true;
  options.memtable_prefix_bloom_size_ratio = 0.03;
  // Levels are rewritten a few tables at a time. Universal compaction would write a third less, but rewrites all at
  // once, which takes over twice the rows' bytes on the disk.
  options.level_compaction_dynamic_level_bytes = true;
  options.max_bytes_for_level_multiplier = 5;
  options.level0_file_num_compaction_trigger = 7;
  options.target_file_size_base = ColdReading::kTableBytes;
  options.compression = rocksdb::kLZ4Compression;
  // A stall would hold up the journal too. When compactions lag, reads get slower, and with them the moves.
  options.level0_slowdown_writes_trigger = options.level0_stop_writes_trigger = 1 << 20;
  options.soft_pending_compaction_bytes_limit = options.hard_pending_compaction_bytes_limit = 0;
  // A sweep leaves long runs of deletions. Their space has to come back even if nothing else is written.
  options.table_properties_collector_factories.push_back(
      rocksdb::NewCompactOnDeletionCollectorFactory(10'000, 9'900, /*deletion_ratio=*/0.9));

  rocksdb::BlockBasedTableOptions table;
  table.format_version = kTableFormat;
  table.filter_policy.reset(rocksdb::NewBloomFilterPolicy(10));
  // In small parts and in the cache, so that memory does not grow with the rows. A row that has been read leaves the
  // disk, so its block gives way first.
  table.index_type = rocksdb::BlockBasedTableOptions::kTwoLevelIndexSearch;
  table.partition_filters = true;
  table.cache_index_and_filter_blocks = true;
  table.metadata_block_size = 16 << 10;
  table.optimize_filters_for_memory = true;
  table.metadata_cache_options.partition_pinning = rocksdb::PinningTier::kFlushedAndSimilar;
  table.block_cache = rocksdb::NewLRUCache(cold.cache_bytes, -1, false, /*high_pri_pool_ratio=*/0.95);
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
  options.listeners.push_back(std::make_shared<YieldingColdCompactions>());
  // A rarely written family would otherwise pin old log files. This also bounds what a start has to read again.
  options.max_total_wal_size = 128 * kMiB;
  // Flushes reach the disk as they go, instead of in one burst that the next batch's sync would wait behind.
  options.bytes_per_sync = kMiB;
  options.allow_fallocate = false;
  // A second compaction starts only when the journal's tables pile up behind a long one of cold rows.
  options.max_background_jobs = 3;
  options.max_open_files = RocksStore::kMaxOpenFiles - 16;
  options.table_cache_numshardbits = 0;
  options.max_manifest_file_size = 4 * kMiB;
  options.info_log_level = rocksdb::WARN_LEVEL;
  options.info_log = std::make_shared<NoInfoLog>();
  options.stats_dump_period_sec = 0;
  options.stats_persist_period_sec = 0;
  return options;
}

rocksdb::ColumnFamilyDescriptor DescribeFamily(Family family, const ColdReading& cold, bool compacts_by_itself) {
  rocksdb::ColumnFamilyOptions options = family == Family::kCold ? ColdOptions(cold) : FamilyOptions(family);
  options.disable_auto_compactions = !compacts_by_itself;
  return {std::string(NameOf(family)), options};
}

}  // namespace hotkv
