#include "daemon/server/upgrade_check.h"

#include <algorithm>

#include "daemon/cluster/front.h"
#include "daemon/commands/declaration.h"
#include "daemon/service/declared/old_keys.h"
#include "limiter/base/status_macros.h"
#include "limiter/saving/codec.h"
#include "limiter/sweeper.h"
#include "storage/recovery.h"
#include "tools/admin/store/passes.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv {
namespace {

absl::Status MeasureOldKeys(Store& store, OldLimiters& limiters) {
  constexpr size_t kMemoryBytes = size_t{256} << 20;
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(store));
  admin::Progress progress(/*wanted=*/false);
  // At the store's own time, so that a wrong clock hides no key.
  const admin::PassOptions options = {
      .now = manifest.clock, .memory_bytes = kMemoryBytes, .progress = progress, .step = "", .skips_damage = true};
  return admin::ReadInPasses(store, options, [&](const admin::Pass& pass) {
    for (auto& [name, longest] : limiters) {
      Limiter& limiter = *pass.registry.Find(name);
      Sweeper::SweepAll(limiter, pass.operation);
      longest = std::max(longest, FindLongestKey(limiter));
    }
    return absl::OkStatus();
  });
}

absl::Status CheckOldKeysIn(Store& store, const Config& config) {
  OldLimiters limiters;
  absl::Status status = store.Scan(Family::kLimiters, {}, {}, [&](std::string_view key, std::string_view value) {
    const auto definition = key.size() == sizeof(LimiterId) ? DecodeDefinition(value) : std::nullopt;
    if (definition && definition->has_old_keys && HashesMoreIn(config, definition->name)) limiters[definition->name];
    return absl::OkStatus();
  });
  if (status.ok() && !limiters.empty()) status = MeasureOldKeys(store, limiters);
  return status.ok() ? CheckOldLimiters(config, limiters) : status;
}

absl::Status CheckCluster(const Config& config) {
  constexpr uint64_t kPatienceMs = 5000;
  constexpr uint64_t kSleepMs = 10;
  ASSIGN_OR_RETURN(cluster::Access access, cluster::AccessOf(config));
  Loop loop;
  Clock clock;
  Persistence persistence(clock, [] {});
  Service service = {.clock = clock, .persistence = persistence, .config = config};
  cluster::Front front(loop, service, std::move(access));
  std::optional<absl::Status> outcome;
  loop.Run([&, deadline_ms = loop.NowMs() + kPatienceMs] {
    if (!outcome) outcome = front.ContinueChecking();
    if (outcome || loop.NowMs() >= deadline_ms) loop.Stop();
    return std::min(kSleepMs, front.Upkeep());
  });
  return outcome.value_or(absl::DeadlineExceededError("the cluster does not answer"));
}

}  // namespace

absl::Status CheckUpgradeOfLockedStore(const Config& config) {
  const std::filesystem::path path = DataDir::StorePath(config.settings.data_dir);
  if (!HashesMore(config) || !CheckStoreFormat(path).ok()) return absl::OkStatus();
  const auto store = RocksStore::Open(path, RocksStore::Mode::kReadOnly);
  const absl::Status status = store.ok() ? CheckOldKeysIn(**store, config) : store.status();
  return absl::IsDataLoss(status) ? absl::OkStatus() : status;
}

absl::Status CheckUpgrade(const Config& config) {
  // A daemon that writes this format has made the check at its start.
  constexpr int kFirstCheckedFormat = 3;
  const std::string& data_dir = config.settings.data_dir;
  if (!HashesMore(config)) return absl::OkStatus();
  if (config.settings.has_cluster()) return CheckCluster(config);
  const absl::StatusOr<int> format = CheckStoreFormat(DataDir::StorePath(data_dir));
  if (absl::IsDataLoss(format.status())) return absl::OkStatus();  // There is no store.
  if (!format.ok()) return format.status();
  if (*format >= kFirstCheckedFormat && !DataDir::LockShared(data_dir).ok()) return absl::OkStatus();
  const absl::StatusOr<admin::Snapshot> snapshot = admin::Snapshot::Open(data_dir);
  return snapshot.ok() ? CheckOldKeysIn(snapshot->store(), config) : snapshot.status();
}

}  // namespace hotkv
