// hotkv-admin verify
#include <fmt/format.h>

#include "limiter/base/status_macros.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/store/passes.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv::admin {
namespace {

// Goes on after a damaged file, so that one run names them all.
absl::Status VerifyTableFiles(const RocksStore& store, Progress& progress) {
  const std::vector<RocksStore::TableFile> files = store.TableFiles();
  std::string damage;
  uint64_t damaged = 0;
  bool only_cold = true;
  for (size_t i = 0; i < files.size(); ++i) {
    progress.Show("Checking checksums", static_cast<double>(i) / static_cast<double>(files.size()));
    absl::Status status = RocksStore::VerifyTableFile(files[i].path);
    if (status.ok()) continue;
    if (!absl::IsDataLoss(status)) return status;
    ++damaged;
    only_cold = only_cold && files[i].family == Family::kCold;
    damage += fmt::format("\n  {}, of column family '{}': {}", files[i].path.filename().string(),
                          NameOf(files[i].family), std::string(status.message()));
  }
  if (only_cold) damage += fmt::format("\nhotkvd runs with this store. {}", kColdDamageAdvice);
  return damaged == 0 ? absl::OkStatus() : absl::DataLossError(ShowCount(damaged, "bad table file") + damage);
}

}  // namespace

absl::Status Verify(const CommonOptions& common) {
  Progress progress;
  progress.Show("Opening the store");
  ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Open(common.data_dir));

  RecordCounts counts;
  const auto count = [&counts](const Pass& pass) {
    counts.limiters = pass.registry.limiters().size();
    for (const auto& [id, limiter] : pass.registry.limiters()) CountKeyRecords(*limiter, pass.operation, counts);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(snapshot.Explain(VerifyTableFiles(snapshot.store(), progress)));
  const PassOptions options = {snapshot.now(), common.memory_bytes, progress, "Decoding"};
  RETURN_IF_ERROR(snapshot.Explain(ReadInPasses(snapshot.store(), options, count)));
  progress.Clear();
  return Print(fmt::format("The store in {} is sound: {}\n", common.data_dir, ShowCounts(counts)));
}

}  // namespace hotkv::admin
