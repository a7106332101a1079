#pragma once

#include <cstdint>
#include <memory>

#include "tests/model/seeds.h"

namespace rocksdb {
class Env;
}  // namespace rocksdb

namespace hotkv {

// A file system for RocksDB that fails when told to, and knows which bytes were never synced. Real files lie beneath
// it, but no sync reaches them. Names reach the disk at once and in order, as in a journalling file system.
class FaultyDisk {
 public:
  enum class Fault : uint8_t {
    // An append writes half of its bytes and fails. Files can still be made, synced, renamed and deleted.
    kFull,
    // Nothing can be changed or synced.
    kDead,
    // One change fails, and the next ones work.
    kHiccup,
  };

  FaultyDisk();
  FaultyDisk(const FaultyDisk&) = delete;
  FaultyDisk& operator=(const FaultyDisk&) = delete;
  ~FaultyDisk();

  // For RocksStore::Open. The store must be closed before this object goes.
  rocksdb::Env* env() const { return env_.get(); }

  // The fault sets in after this many more changes.
  void FailAfter(int64_t changes, Fault fault);
  void Mend();
  // Cuts each file somewhere between its last sync and its end. No store is open.
  void LoseUnsyncedBytes(Random& random);

  // Attempts to make, append to, sync, rename or delete a file.
  int64_t changes() const;
  int64_t failures() const;

 private:
  class FileSystem;

  std::shared_ptr<FileSystem> files_;
  std::unique_ptr<rocksdb::Env> env_;
};

}  // namespace hotkv
