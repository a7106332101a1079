// Checks a dump as a whole, and hands its records to whatever restores them.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>

#include "limiter/registry.h"
#include "tools/admin/format/dump_reader.h"

namespace hotkv::admin {

// What a line says of one key: its own limit, its usage, or a side record. A usage is not empty, nothing has ended
// or lapsed, and a side record suits its limiter's policy. Times and eras are as in a SideLine.
using KeyRecord = std::variant<OverrideRecord, Usage, SideRecord>;

// Says whose a KeyRecord is, and where the dump has it.
struct KeyPlace {
  // Limiters are numbered from 0, in the order in which they were added.
  size_t limiter = 0;
  std::string_view key;
  uint64_t line_number = 0;
};

// Takes values that a Limiter can run on, as they stood at the dump's time. A later line may still prove bad, so
// nothing may take effect before FeedDump has returned. Only the sink has room to notice a line that comes twice,
// which it does by LoadKeyRecord.
class DumpSink {
 public:
  DumpSink() = default;
  DumpSink(const DumpSink&) = delete;
  DumpSink& operator=(const DumpSink&) = delete;
  virtual ~DumpSink() = default;

  // The name is new. It has a period, which covers the dump's time, if and only if it is a fixed window.
  virtual absl::Status AddLimiter(const LimiterLine& limiter) = 0;
  virtual absl::Status AddKeyRecord(const KeyPlace& place, const KeyRecord& record) = 0;
};

// For sinks, whose registry has no cap on memory. The operation is at the dump's time, and a record's times are
// steady times.

// Creates the limiter with its totals and period.
Limiter& AddBareLimiter(const LimiterLine& limiter, Registry& registry, const Operation& operation);
// Fails, with the line's number, if the limiter has such a record already or cannot have one more.
absl::Status LoadKeyRecord(const DumpReader& reader, const KeyPlace& place, const KeyRecord& record, Limiter& limiter,
                           const Operation& operation);

struct FeedOptions {
  // The end line's count is not compared.
  bool filtered = false;
  // Unless it is empty, only these limiters are taken, each under the name that it maps to. NotFound if one is missing.
  std::map<std::string, std::string> chosen{};
  // Called every few thousand lines.
  std::function<void(const RecordCounts&)> progress{};
};

// The reader has read the header. Returns what the sink was given.
absl::StatusOr<RecordCounts> FeedDump(DumpReader& reader, DumpSink& sink, const FeedOptions& options);

}  // namespace hotkv::admin
