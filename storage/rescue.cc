#include "storage/rescue.h"

#include "limiter/base/status_macros.h"

#include <fmt/format.h>

#include <utility>

namespace hotkv {

absl::StatusOr<RescueSite> PrepareRescue(const DataDir& held, const std::filesystem::path& path, bool may_replace) {
  if (path.native().find('\0') != std::string::npos) return absl::InvalidArgumentError("a path has no zero byte");
  RescueSite site;
  if (!held.IsAt(path)) {
    ASSIGN_OR_RETURN(site.new_lock, DataDir::CreateAndLock(path));
  }
  const DataDir& target = site.new_lock ? *site.new_lock : held;
  std::error_code error;
  site.has_old_store = target.HasStore() && !std::filesystem::is_empty(target.store_path(), error);
  if (site.has_old_store && site.new_lock && !may_replace) {
    return absl::AlreadyExistsError(path.string() + " already holds a store: name another directory");
  }
  if (target.StoreIsVolume()) {
    return absl::FailedPreconditionError(target.store_path().string() +
                                         " is a volume, which cannot be replaced: name another directory");
  }
  // The store of a rescue that was lost in its turn may still be open.
  static std::atomic<int> rescues = 0;
  site.staged = target.path() / DataDir::kStagingName / std::to_string(++rescues);
  site.aside = target.path() / DataDir::NameForReplacedStore(target.path());
  return site;
}

absl::Status CheckRoomForRescue(const std::filesystem::path& path, int64_t cold_bytes) {
  std::error_code error;
  const uint64_t free_mib = std::filesystem::space(path, error).available >> 20;
  const auto needed_mib = static_cast<uint64_t>(cold_bytes) >> 20;
  if (error || free_mib >= needed_mib) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      fmt::format("a copy of the cold keys takes {} MiB, and {} has {} MiB free", needed_mib, path.string(), free_mib));
}

ColdRescue::ColdRescue(StorageThread::Opener open, Registry& registry, ColdKeys& keys, ColdCopier::OnDamage on_damage,
                       std::function<void()> wake)
    : copier_(registry, keys.rows(), keys.fetcher(), on_damage), wake_(std::move(wake)), open_(std::move(open)) {}

bool ColdRescue::Step() {
  const bool has_asked = phase_ == Phase::kCopying && copier_.Step();
  if (is_working_) return has_asked;
  if (work_.valid()) failure_.Update(work_.get());
  failure_.Update(copier_.failure());
  if (phase_ == Phase::kDiscarding || phase_ == Phase::kFailed) {
    phase_ = Phase::kFailed;
  } else if (!failure_.ok()) {
    phase_ = Phase::kDiscarding;
    RunAside([this] {
      store_.reset();
      open_ = nullptr;
      return absl::OkStatus();
    });
  } else if (phase_ != Phase::kCopying) {
    phase_ = Phase::kReady;
  } else if (copier_.has_passed_all()) {
    phase_ = Phase::kClosing;
    RunAside([this, batch = copier_.TakeBatch()] {
      const absl::Status status = Write(batch);
      return status.ok() ? std::exchange(store_, nullptr)->Flush() : status;
    });
  } else if (Batch batch = copier_.TakeBatch(); batch.bytes() > 0) {
    RunAside([this, rows = std::move(batch)] { return Write(rows); });
  }
  return has_asked;
}

void ColdRescue::RunAside(std::function<absl::Status()> work) {
  is_working_ = true;
  work_ = std::async(std::launch::async, [this, run = std::move(work)] {
    absl::Status status = run();
    is_working_ = false;
    wake_();
    return status;
  });
}

absl::Status ColdRescue::Write(const Batch& batch) {
  if (!store_) {
    ASSIGN_OR_RETURN(store_, open_(StorageThread::Access::kWrite));
  }
  return store_->Write(batch);
}

}  // namespace hotkv
