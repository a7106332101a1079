// hotkv-admin compact
#include <fmt/format.h>

#include "daemon/control/requests.h"
#include "limiter/base/status_macros.h"
#include "limiter/sweeper.h"
#include "storage/cold/cold_sweeper.h"
#include "storage/data_dir.h"
#include "storage/recovery.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/store/daemon_link.h"
#include "tools/admin/store/directory.h"
#include "tools/admin/store/rewriter.h"

namespace hotkv::admin {
namespace {

// The store's odometers stand at `now`, so nothing but rows has to be saved.
absl::Status SweepColdRows(Store& store, Now now) {
  ASSIGN_OR_RETURN(const Recovered loaded, Recover(store, {.last_hash = 0}));
  ChangeLog unsaved;
  ColdRows rows(*loaded.registry);
  Fetcher fetcher(*loaded.registry, rows, unsaved);
  ColdSweeper sweeper(*loaded.registry, rows, fetcher);
  absl::Status status;
  do {
    sweeper.Step({.hurries = true}, {now, unsaved});
    if (const std::shared_ptr<ColdRead> read = fetcher.NextRead(0)) read->Run(&store);
    Batch batch;
    rows.Seal(0, batch);
    fetcher.TakeReads(0, /*has_room=*/false,
                      [&status](const ColdRead& read) { status = WithColdAdvice(read.FirstFailure()); });
    if (status.ok() && batch.bytes() > 0) status = store.Write(batch);
  } while (status.ok() && !sweeper.at_rest());
  return status;
}

absl::Status CompactStopped(const std::filesystem::path& data_dir, size_t memory_bytes) {
  RETURN_IF_ERROR(RemoveTree(data_dir / DataDir::kScratchName));
  Progress progress;
  progress.Show("Opening the store");
  ASSIGN_OR_RETURN(const auto store, RocksStore::Open(DataDir::StorePath(data_dir), RocksStore::Mode::kRewrite));
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(*store));

  Rewriter rewriter(*store, manifest);
  const Now now = TimeToStore(manifest);
  const PassOptions options = {now,       memory_bytes,           progress,
                               "Folding", /*without_keys=*/false, /*without_cold_keys=*/true};
  RETURN_IF_ERROR(ReadInPasses(*store, options, [&rewriter](const Pass& pass) {
    for (const auto& [id, limiter] : pass.registry.limiters()) Sweeper::SweepAll(*limiter, pass.operation);
    return rewriter.AddPass(pass);
  }));
  progress.Show("Sweeping cold keys");
  RETURN_IF_ERROR(SweepColdRows(*store, now));
  progress.Show("Compacting");
  return store->StartCompaction().get();
}

absl::Status CompactRunning(const std::filesystem::path& data_dir) {
  ASSIGN_OR_RETURN(DaemonLink daemon, DaemonLink::Connect(data_dir));
  Progress progress;
  progress.Show("hotkvd is compacting");
  return daemon.Ask(control::kCompactRequest).status();
}

}  // namespace

absl::Status Compact(const CommonOptions& common) {
  RETURN_IF_ERROR(FindStore(common.data_dir).status());
  const absl::StatusOr<DataDir> lock = DataDir::Lock(common.data_dir);
  if (!lock.ok() && !absl::IsUnavailable(lock.status())) return lock.status();
  ASSIGN_OR_RETURN(const std::filesystem::path data_dir,
                   lock.ok() ? BecomeOwner(common.data_dir) : std::filesystem::path(common.data_dir));

  const uint64_t before = BytesIn(DataDir::StorePath(data_dir));
  const absl::Status status = lock.ok() ? CompactStopped(data_dir, common.memory_bytes) : CompactRunning(data_dir);
  if (!status.ok()) return BlameStore(common.data_dir, status);
  const uint64_t after = BytesIn(DataDir::StorePath(data_dir));
  return Print(
      fmt::format("Compacted {}: {} before, {} after\n", common.data_dir, ShowBytes(before), ShowBytes(after)));
}

}  // namespace hotkv::admin
