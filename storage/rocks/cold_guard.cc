#include "storage/rocks/cold_guard.h"

#include <algorithm>
#include <utility>

#include "storage/rocks/spares.h"
#include "storage/rocks/status.h"
#include "storage/store.h"

namespace hotkv {
namespace {

// RocksDB reports a compaction's error without its column family, but on the thread that has run it.
thread_local bool compaction_met_damage = false;

}  // namespace

bool ColdGuard::Mend(const absl::Status& damage) {
  constexpr size_t kMostRemembered = 1000;
  const std::string message(damage.message());
  const MutexLock turn(mending_);
  if (tried_.contains(message)) return false;
  if (tried_.size() == kMostRemembered) tried_.clear();
  tried_.insert(message);

  std::vector<std::filesystem::path> tables;
  std::error_code error;
  for (const std::filesystem::directory_entry& file : std::filesystem::directory_iterator(store_path_, error)) {
    if (file.path().extension() == ".sst") tables.push_back(file);
  }
  const auto named = std::ranges::find_if(
      tables, [&message](const auto& table) { return message.find(table.filename().string()) != std::string::npos; });
  if (named != tables.end()) tables = {*named};
  for (const std::filesystem::path& table : tables) {
    if (!MendFromSpare(table)) continue;
    tried_.erase(message);
    const MutexLock lock(mutex_);
    if (mended_.size() < kMostRemembered) mended_.push_back(table);
  }
  return true;
}

std::vector<std::string> ColdGuard::TakeMended() {
  const MutexLock lock(mutex_);
  return std::exchange(mended_, {});
}

absl::Status ColdGuard::TakeDamage() {
  const MutexLock lock(mutex_);
  return std::exchange(damage_, absl::OkStatus());
}

void ColdGuard::OnTableFileCreated(const rocksdb::TableFileCreationInfo& table) {
  if (table.cf_name == NameOf(Family::kCold) && table.status.ok() && table.file_size > 0) WriteSpare(table.file_path);
}

void ColdGuard::OnTableFileDeleted(const rocksdb::TableFileDeletionInfo& table) { RemoveSpare(table.file_path); }

void ColdGuard::OnSubcompactionCompleted(const rocksdb::SubcompactionJobInfo& job) {
  const absl::Status status = FromColdRead(job.status);
  compaction_met_damage = job.cf_name == NameOf(Family::kCold) && absl::IsDataLoss(status);
  if (!compaction_met_damage) return;
  const MutexLock lock(mutex_);
  damage_ = status;
}

void ColdGuard::OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) {
  // The compaction has changed nothing.
  if (std::exchange(compaction_met_damage, false) && reason == rocksdb::BackgroundErrorReason::kCompaction) {
    *error = rocksdb::Status::OK();
  } else {
    has_failed_ = true;
  }
}

}  // namespace hotkv
