#include "tools/admin/store/rewriter.h"

#include <absl/time/clock.h>

#include "limiter/base/status_macros.h"
#include "limiter/time/wall_clock.h"

#include <utility>

namespace hotkv::admin {

Now TimeToStore(const Manifest& manifest) {
  const Now resumed = Resume(manifest.clock, absl::ToUnixMicros(absl::Now()));
  return resumed.jumps.doubted_us == 0 ? resumed : manifest.clock;
}

Rewriter::Rewriter(RocksStore& store, const Manifest& manifest)
    : store_(store), manifest_(manifest), fold_(manifest, manifest.journal_end) {
  Fold::DiscardUnfinished(manifest_, batch_);
}

absl::Status Rewriter::AddDefinition(DefinitionChange change) {
  PutDefinitionChange(batch_, std::move(change));
  return WriteIfFull();
}

absl::Status Rewriter::AddColdRows(ColdRows& rows) {
  rows.Seal(0, batch_);
  rows.ForgetUpTo(0);
  return WriteIfFull();
}

absl::Status Rewriter::AddPass(const Pass& pass) {
  for (const auto& [id, limiter] : pass.registry.limiters()) {
    // A page begins where the one before it ended, so a limiter's next page covers this range too.
    if (limiter->entry_count() == 0 && !pass.is_last()) continue;
    RETURN_IF_ERROR(AddPages(*limiter, pass));
  }
  if (!pass.is_last()) return absl::OkStatus();
  std::vector<LimiterId> ids;
  for (const auto& [id, limiter] : pass.registry.limiters()) {
    ids.push_back(id);
    // Its history has to go with the period in its tally.
    if (limiter->PeriodsAt(pass.operation) != nullptr) {
      PutDefinitionChange(batch_, {.id = id, .value = Encode(limiter->definition())});
    }
  }
  PutTallies(batch_, pass.registry, ids);
  fold_.Finish(manifest_, batch_);
  manifest_.next_id = pass.registry.next_id();
  manifest_.clock = pass.operation.now;
  PutManifest(batch_, manifest_);
  return store_.Write(std::exchange(batch_, Batch()));
}

absl::Status Rewriter::AddPages(const Limiter& limiter, const Pass& pass) {
  for (uint64_t hash = pass.first_hash;;) {
    const Fold::Page page = fold_.AddPage(limiter, hash, manifest_.journal_end, batch_, pass.last_hash);
    if (absl::Status status = WriteIfFull(); !status.ok() || page.last_hash == pass.last_hash) return status;
    hash = page.last_hash + 1;
  }
}

absl::Status Rewriter::WriteIfFull() {
  constexpr size_t kBatchBytes = size_t{4} << 20;
  return batch_.bytes() < kBatchBytes ? absl::OkStatus() : store_.Write(std::exchange(batch_, Batch()));
}

}  // namespace hotkv::admin
