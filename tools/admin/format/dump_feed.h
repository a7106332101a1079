// Checks a dump as a whole, and hands its records to whatever restores them.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "limiter/registry.h"
#include "tools/admin/format/dump_reader.h"

namespace hotkv::admin {

// Says whose an override or a usage is, and where the dump has it.
struct KeyPlace {
  // Limiters are numbered from 0, in the order in which they were added.
  size_t limiter = 0;
  std::string_view key;
  uint64_t line_number = 0;
};

// Takes values that a Limiter can run on, as they stood at the dump's time. A later line may still prove bad, so
// nothing may take effect before FeedDump has returned. Only the sink has room to notice a key that comes twice.
class DumpSink {
 public:
  DumpSink() = default;
  DumpSink(const DumpSink&) = delete;
  DumpSink& operator=(const DumpSink&) = delete;
  virtual ~DumpSink() = default;

  // The name is new. It has a period, which covers the dump's time, if and only if it is a fixed window.
  virtual absl::Status AddLimiter(const LimiterLine& limiter) = 0;
  virtual absl::Status AddOverride(const KeyPlace& place, int64_t limit) = 0;
  // Something is in use. Charges are in Unix time.
  virtual absl::Status AddUsage(const KeyPlace& place, const Usage& usage) = 0;
};

// For sinks: creates the limiter with its totals and period, and names a key that comes twice.
void AddBareLimiter(const LimiterLine& limiter, Registry& registry, const Operation& operation);
absl::Status RepeatedKey(const DumpReader& reader, uint64_t line_number, bool is_override, std::string_view limiter,
                         std::string_view key);

struct FeedOptions {
  // The end line's count is not compared.
  bool filtered = false;
  // Called every few thousand lines.
  std::function<void(const RecordCounts&)> progress{};
};

// The reader has read the header. Returns what the sink was given.
absl::StatusOr<RecordCounts> FeedDump(DumpReader& reader, DumpSink& sink, const FeedOptions& options);

}  // namespace hotkv::admin
