#pragma once

#include <cstddef>
#include <filesystem>

#include "storage/cold/cold_rows.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_feed.h"
#include "tools/admin/store/rewriter.h"
#include "tools/admin/store/spill.h"

namespace hotkv::admin {

// Makes a new store of a dump's records, in bounded memory. The store's clock stands at the dump's time, so the daemon
// counts all time since as downtime.
class StoreBuilder final : public DumpSink {
 public:
  // The reader has read the header, and outlives this. Records wait in unnamed files in `scratch`.
  StoreBuilder(const DumpReader& reader, const std::filesystem::path& scratch);

  absl::Status AddLimiter(const LimiterLine& limiter) override;
  absl::Status AddKeyRecord(const KeyPlace& place, const KeyRecord& record) override;

  // About what the records so far would take in a daemon.
  uint64_t EstimateMemory() const;
  // With `cold`, each key that may be cold is. It comes last, with a path that does not exist yet. On success the store
  // is synced and closed.
  absl::Status Build(const std::filesystem::path& path, size_t memory_bytes, bool cold, Progress& progress);

 private:
  absl::Status WritePass(size_t first_part, size_t end_part, bool cold, Rewriter& rewriter);
  absl::Status MoveOutAll(Limiter& limiter, Rewriter& rewriter);
  absl::Status LoadRecord(ByteReader& in, Registry& registry);
  absl::Status SaveDefinitions(Rewriter& rewriter);

  const DumpReader& reader_;
  Manifest manifest_;
  // The limiters, without their keys' records.
  Registry bare_;
  ColdRows cold_rows_{bare_};
  ChangeLog changes_;
  Operation operation_;
  Spill spill_;
  ByteBuffer record_;
};

}  // namespace hotkv::admin
