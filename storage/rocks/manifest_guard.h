#pragma once

#include <rocksdb/db.h>
#include <rocksdb/listener.h>

#include <atomic>
#include <filesystem>

namespace hotkv {

// When a sync of RocksDB's MANIFEST fails, the record may have reached the file all the same, and name new tables.
// RocksDB keeps them after a flush or a compaction of its own, but deletes them after CompactFiles, and the store can
// then never be opened again. This stops all deletions instead, until the next opening sees what the MANIFEST says.
class ManifestGuard final : public rocksdb::EventListener {
 public:
  void Watch(rocksdb::DB* db) { db_ = db; }

  bool ShouldBeNotifiedOnFileIO() override { return true; }

  void OnIOError(const rocksdb::IOErrorInfo& error) override {
    // Only syncs: other failures may be reported under RocksDB's mutex, which the call below takes.
    const bool in_sync =
        error.operation == rocksdb::FileOperationType::kSync || error.operation == rocksdb::FileOperationType::kFsync;
    rocksdb::DB* db = db_;
    if (db != nullptr && in_sync &&
        std::filesystem::path(error.file_path).filename().string().starts_with("MANIFEST")) {
      db->DisableFileDeletions().PermitUncheckedError();
    }
  }

 private:
  std::atomic<rocksdb::DB*> db_ = nullptr;
};

}  // namespace hotkv
