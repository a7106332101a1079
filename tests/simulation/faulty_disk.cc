#include "tests/simulation/faulty_disk.h"

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <map>
#include <mutex>
#include <string>
#include <utility>

// RocksDB 7.8.3 leaks an empty memtable, about 5 kB, when the disk fails just as it switches to a new log.
// NOLINTNEXTLINE(readability-identifier-naming): LeakSanitizer looks for this name.
extern "C" const char* __lsan_default_suppressions() { return "leak:rocksdb::DBImpl::SwitchMemtable\n"; }

namespace hotkv {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

namespace {

// RocksDB sleeps for a second after a failed flush or compaction, and closing it waits for that.
class SleeplessEnv final : public rocksdb::EnvWrapper {
 public:
  explicit SleeplessEnv(const std::shared_ptr<rocksdb::FileSystem>& files)
      : EnvWrapper(rocksdb::NewCompositeEnv(files)) {
    file_system_ = files;
  }

  void SleepForMicroseconds(int micros) override { target()->SleepForMicroseconds(std::min(micros, 1000)); }
};

}  // namespace

class FaultyDisk::FileSystem final : public rocksdb::FileSystemWrapper {
 public:
  FileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}

  const char* Name() const override { return "FaultyDisk"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* result, IODebugContext* debug) override {
    IOStatus status = Admit();
    if (status.ok()) status = target()->NewWritableFile(path, options, result, debug);
    if (!status.ok()) return status;
    *result = std::make_unique<File>(std::move(*result), path, *this);
    NoteSync(path, 0);
    return status;
  }

  IOStatus NewDirectory(const std::string& /*path*/, const IOOptions& /*options*/,
                        std::unique_ptr<rocksdb::FSDirectory>* result, IODebugContext* /*debug*/) override {
    *result = std::make_unique<Directory>(*this);
    return IOStatus::OK();
  }

  IOStatus RenameFile(const std::string& from, const std::string& to, const IOOptions& options,
                      IODebugContext* debug) override {
    IOStatus status = Admit();
    if (status.ok()) status = target()->RenameFile(from, to, options, debug);
    const std::lock_guard lock(mutex_);
    if (status.ok() && synced_bytes_.contains(from)) synced_bytes_[to] = synced_bytes_.extract(from).mapped();
    return status;
  }

  IOStatus DeleteFile(const std::string& path, const IOOptions& options, IODebugContext* debug) override {
    const IOStatus status = Admit();
    return status.ok() ? target()->DeleteFile(path, options, debug) : status;
  }

  void FailAfter(int64_t changes, Fault fault) {
    const std::lock_guard lock(mutex_);
    healthy_until_ = SaturatingAdd(changes_, changes);
    fault_ = fault;
  }

  void LoseUnsyncedBytes(Random& random) {
    const std::lock_guard lock(mutex_);
    for (const auto& [path, synced] : std::exchange(synced_bytes_, {})) {
      if (!std::filesystem::exists(path)) continue;
      const uint64_t unsynced = std::filesystem::file_size(path) - synced;
      std::filesystem::resize_file(path, synced + random.Pick({uint64_t{0}, random.Below(unsynced + 1), unsynced}));
    }
  }

  int64_t changes() const { return changes_; }
  int64_t failures() const { return failures_; }

 private:
  class File final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    File(std::unique_ptr<FSWritableFile> file, std::string path, FileSystem& files)
        : FSWritableFileOwnerWrapper(std::move(file)), path_(std::move(path)), files_(files) {}

    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, IODebugContext* debug) override {
      IOStatus admitted = files_.Admit(/*takes_space=*/true);
      if (!admitted.ok() && !admitted.IsNoSpace()) return admitted;
      const size_t size = admitted.ok() ? data.size() : data.size() / 2;
      const IOStatus status = target()->Append({data.data(), size}, options, debug);
      bytes_ += size;
      return status.ok() ? admitted : status;
    }
    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options, const rocksdb::DataVerificationInfo& /*info*/,
                    IODebugContext* debug) override {
      return Append(data, options, debug);
    }
    IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      const uint64_t bytes = bytes_;
      IOStatus status = files_.Admit();
      if (status.ok()) files_.NoteSync(path_, bytes);
      return status;
    }
    IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override { return Sync(options, debug); }

   private:
    std::string path_;
    FileSystem& files_;
    std::atomic<uint64_t> bytes_ = 0;
  };

  class Directory final : public rocksdb::FSDirectory {
   public:
    explicit Directory(FileSystem& files) : files_(files) {}

    IOStatus Fsync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return files_.Admit(); }
    IOStatus Close(const IOOptions& /*options*/, IODebugContext* /*debug*/) override { return IOStatus::OK(); }

   private:
    FileSystem& files_;
  };

  IOStatus Admit(bool takes_space = false) {
    const std::lock_guard lock(mutex_);
    if (++changes_ <= healthy_until_ || (fault_ == Fault::kFull && !takes_space)) return IOStatus::OK();
    ++failures_;
    if (fault_ == Fault::kHiccup) healthy_until_ = kMaxInteger;
    return fault_ == Fault::kFull ? IOStatus::NoSpace("the test's disk is full")
                                  : IOStatus::IOError("the test's disk is dead");
  }

  void NoteSync(const std::string& path, uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    synced_bytes_[path] = bytes;
  }

  std::mutex mutex_;
  std::atomic<int64_t> changes_ = 0;
  std::atomic<int64_t> failures_ = 0;
  int64_t healthy_until_ = kMaxInteger;
  Fault fault_ = Fault::kDead;
  std::map<std::string, uint64_t> synced_bytes_;
};

FaultyDisk::FaultyDisk() : files_(std::make_shared<FileSystem>()), env_(std::make_unique<SleeplessEnv>(files_)) {}

FaultyDisk::~FaultyDisk() = default;

void FaultyDisk::FailAfter(int64_t changes, Fault fault) { files_->FailAfter(changes, fault); }

void FaultyDisk::Mend() { files_->FailAfter(kMaxInteger, Fault::kDead); }

void FaultyDisk::LoseUnsyncedBytes(Random& random) { files_->LoseUnsyncedBytes(random); }

int64_t FaultyDisk::changes() const { return files_->changes(); }

int64_t FaultyDisk::failures() const { return files_->failures(); }

}  // namespace hotkv
