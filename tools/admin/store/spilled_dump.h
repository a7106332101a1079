#pragma once

#include <filesystem>
#include <vector>

#include "tools/admin/format/dump_feed.h"
#include "tools/admin/store/spill.h"

namespace hotkv::admin {

// A dump's records, sorted into parts by their keys' hashes, so that it can be restored in bounded memory.
class SpilledDump final : public DumpSink {
 public:
  // The reader has read the header, and outlives this. Records wait in unnamed files in `scratch`.
  SpilledDump(const DumpReader& reader, const std::filesystem::path& scratch);

  absl::Status AddLimiter(const LimiterLine& limiter) override;
  absl::Status AddKeyRecord(const KeyPlace& place, const KeyRecord& record) override;

  const DumpReader& reader() const { return reader_; }
  int64_t time_ms() const { return reader_.time_ms(); }
  // Of the hashes.
  uint64_t seed() const { return seed_; }
  const std::vector<LimiterLine>& limiters() const { return limiters_; }
  // About what the records would take in a daemon.
  uint64_t EstimateMemory() const;

  // Goes through all parts, in runs that fit into that memory.
  absl::Status ForEachPass(size_t memory_bytes, absl::FunctionRef<absl::Status(size_t first, size_t end)> pass) const;
  // Visits the records of those parts, each key's in the dump's order, and frees them.
  absl::Status Take(size_t first_part, size_t end_part,
                    absl::FunctionRef<absl::Status(const KeyPlace&, const KeyRecord&)> visit);

 private:
  const DumpReader& reader_;
  uint64_t seed_;
  std::vector<LimiterLine> limiters_;
  Spill spill_;
  ByteBuffer record_;
};

}  // namespace hotkv::admin
