#include "tools/admin/store/snapshot.h"

#include <absl/strings/str_replace.h>
#include <absl/time/clock.h>

#include <utility>

#include "daemon/control/requests.h"
#include "limiter/base/status_macros.h"
#include "limiter/time/wall_clock.h"
#include "storage/recovery.h"
#include "tools/admin/console.h"
#include "tools/admin/store/directory.h"

namespace hotkv::admin {

absl::StatusOr<Snapshot> Snapshot::Open(const std::filesystem::path& data_dir) {
  ASSIGN_OR_RETURN(const int format, FindStore(data_dir));
  Snapshot snapshot(data_dir, format);
  RETURN_IF_ERROR(snapshot.HoldStill());
  RETURN_IF_ERROR(snapshot.Explain(snapshot.Load()));
  return snapshot;
}

absl::Status Snapshot::HoldStill() {
  absl::StatusOr<DataDir> lock = DataDir::LockShared(data_dir_);
  if (lock.ok()) {
    lock_ = *std::move(lock);
    return absl::OkStatus();
  }
  if (!absl::IsUnavailable(lock.status())) return lock.status();

  ASSIGN_OR_RETURN(daemon_, DaemonLink::Connect(data_dir_));
  ASSIGN_OR_RETURN(const std::string checkpoint, daemon_->Ask(control::kCheckpointRequest));
  path_ = data_dir_ / checkpoint;
  return absl::OkStatus();
}

absl::Status Snapshot::Load() {
  ASSIGN_OR_RETURN(store_, RocksStore::Open(path_, RocksStore::Mode::kReadOnly));
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(*store_));
  saved_at_ = manifest.clock;
  const int64_t wall_us = running() ? saved_at_.wall_us + saved_at_.jumps.doubted_us : absl::ToUnixMicros(absl::Now());
  now_ = Resume(saved_at_, wall_us);
  const int64_t rest_of_ms_us = (1000 - (now_.wall_us % 1000)) % 1000;
  PassTime(now_, rest_of_ms_us, wall_us + rest_of_ms_us);
  if (now_.jumps.doubted_us != 0) {
    Warn("warning: this host's clock is not believed, so the store is read as of " + ShowTime(now_.wall_ms()));
  }
  // A checkpoint that has just lost its write-ahead log opens without complaint, as an older state.
  return daemon_ ? daemon_->Ask(control::kPingRequest).status() : absl::OkStatus();
}

absl::Status Snapshot::Explain(const absl::Status& failure) {
  if (failure.ok()) return failure;
  if (daemon_) RETURN_IF_ERROR(daemon_->Ask(control::kPingRequest).status());
  const std::string cause =
      absl::StrReplaceAll(failure.message(), {{path_.string(), DataDir::StorePath(data_dir_).string()}});
  return BlameStore(data_dir_, {failure.code(), cause});
}

}  // namespace hotkv::admin
