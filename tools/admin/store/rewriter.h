#pragma once

#include <absl/status/status.h>

#include "storage/cold/cold_rows.h"
#include "storage/fold.h"
#include "storage/rocks/rocks_store.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {

// The present, for a command that writes to a stopped store. A doubt about the clock is for the daemon to raise.
Now TimeToStore(const Manifest& manifest);

// Writes a stopped store's next generation of pages, pass by pass. The store's state changes only with the last pass,
// in one batch. A compaction then gives back the space of what it replaced.
class Rewriter {
 public:
  // The store was opened with kRewrite, and outlives this.
  Rewriter(RocksStore& store, const Manifest& manifest);

  // For a new store only: these two take effect whenever their batch goes out.
  absl::Status AddDefinition(DefinitionChange change);
  absl::Status AddColdRows(ColdRows& rows);
  // The passes come in order, and all have the same time. The last one also brings the totals and the clock.
  absl::Status AddPass(const Pass& pass);

 private:
  absl::Status AddPages(const Limiter& limiter, const Pass& pass);
  absl::Status WriteIfFull();

  RocksStore& store_;
  Manifest manifest_;
  Fold fold_;
  Batch batch_;
};

}  // namespace hotkv::admin
