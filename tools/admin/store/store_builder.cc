#include "tools/admin/store/store_builder.h"

#include <utility>

#include "limiter/base/status_macros.h"
#include "limiter/cold/key_mover.h"
#include "limiter/saving/applier.h"
#include "limiter/sweeper.h"
#include "storage/data_dir.h"
#include "tools/admin/store/rewriter.h"

namespace hotkv::admin {
namespace {

class StoreBuilder {
 public:
  StoreBuilder(SpilledDump& dump, RocksStore& store, const Manifest& manifest)
      : dump_(dump), rewriter_(store, manifest), bare_(manifest.seed), operation_{manifest.clock, changes_} {}

  absl::Status WriteLimiters() {
    for (const LimiterLine& limiter : dump_.limiters()) AddBareLimiter(limiter, bare_, operation_);
    return SaveDefinitions();
  }

  absl::Status WritePass(size_t first_part, size_t end_part, bool cold) {
    Registry registry(bare_.seed(), bare_.next_id());
    for (const auto& [id, limiter] : bare_.limiters()) {
      Applier(*registry.Load(id, limiter->definition())).LoadTally(limiter->tally());
    }
    RETURN_IF_ERROR(dump_.Take(first_part, end_part, [&](const KeyPlace& place, const KeyRecord& record) {
      // A new registry gives out ids in order.
      RETURN_IF_ERROR(LoadKeyRecord(dump_.reader(), place, record, *registry.FindById(place.limiter + 1), operation_));
      return SaveDefinitions();
    }));
    for (const auto& [id, limiter] : registry.limiters()) {
      if (cold && limiter->policy().max_keys == 0) RETURN_IF_ERROR(MoveOutAll(*limiter));
    }
    constexpr int kShift = 64 - Spill::kPartBits;
    return rewriter_.AddPass(
        {registry, uint64_t{first_part} << kShift, (uint64_t{end_part} << kShift) - 1, operation_});
  }

 private:
  absl::Status MoveOutAll(Limiter& limiter) {
    Sweeper::SweepAll(limiter, operation_);
    KeyMover mover(limiter);
    absl::Status status;
    for (Uint128 first = 0; first < kAllHashes && status.ok();) {
      const KeyMover::Survey survey = mover.SurveyShard(static_cast<uint64_t>(first), /*cools=*/false);
      for (const auto& [hash, bytes] : survey.unused) {
        const Key key = {bytes, hash};
        cold_rows_.Add(limiter, key, mover.RowOf(key), mover.FirstDeathUs(key));
        mover.Forget(key);
      }
      status = rewriter_.AddColdRows(cold_rows_);
      first = Uint128{survey.last_hash} + 1;
    }
    return status;
  }

  absl::Status SaveDefinitions() {
    changes_.ClearSegment();  // The pages will hold the keys.
    for (DefinitionChange& change : changes_.TakeDefinitions()) {
      RETURN_IF_ERROR(rewriter_.AddDefinition(std::move(change)));
    }
    return absl::OkStatus();
  }

  SpilledDump& dump_;
  Rewriter rewriter_;
  // The limiters, without their keys' records.
  Registry bare_;
  ColdRows cold_rows_{bare_};
  ChangeLog changes_;
  Operation operation_;
};

}  // namespace

absl::Status BuildStore(SpilledDump& dump, const std::filesystem::path& path, size_t memory_bytes, bool cold) {
  Manifest manifest = RestoredManifest(dump.time_ms());
  // So that each pass is one range of the store's hashes.
  manifest.seed = dump.seed();
  RETURN_IF_ERROR(CreateStore(path, manifest));
  ASSIGN_OR_RETURN(const std::unique_ptr<RocksStore> store, RocksStore::Open(path, RocksStore::Mode::kRewrite));
  StoreBuilder builder(dump, *store, manifest);
  RETURN_IF_ERROR(builder.WriteLimiters());
  Progress progress;
  RETURN_IF_ERROR(dump.ForEachPass(memory_bytes, [&](size_t first, size_t end) {
    progress.Show("Writing the store", static_cast<double>(first) / Spill::kParts);
    return builder.WritePass(first, end, cold);
  }));
  progress.Show("Compacting");
  return store->StartCompaction().get();
}

}  // namespace hotkv::admin
