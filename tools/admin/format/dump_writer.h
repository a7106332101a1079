#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "storage/file.h"
#include "tools/admin/format/json.h"
#include "tools/admin/format/records.h"

namespace hotkv::admin {

// A limiter's fields, which `info --json` shares. They do not include the seed of its ids, which is a secret.
void WriteLimiterFields(JsonWriter& json, const LimiterLine& limiter);

// Takes a dump's lines, whose values are as records.h describes them. After a failure it ignores them, and status()
// says why.
class LineSink {
 public:
  virtual ~LineSink() = default;

  virtual void AddLimiter(const LimiterLine& limiter) = 0;
  virtual void AddOverride(std::string_view limiter, std::string_view key, const OverrideRecord& own) = 0;
  virtual void AddKey(std::string_view limiter, std::string_view key, const Usage& usage) = 0;
  virtual void AddSideRecord(std::string_view limiter, std::string_view key, const SideRecord& record) = 0;
  virtual absl::Status status() const = 0;
};

class DumpWriter final : public LineSink {
 public:
  // The header goes out with the first block of lines. The file outlives the writer.
  DumpWriter(const File& file, int64_t time_ms);

  void AddLimiter(const LimiterLine& limiter) override;
  void AddOverride(std::string_view limiter, std::string_view key, const OverrideRecord& own) override;
  void AddKey(std::string_view limiter, std::string_view key, const Usage& usage) override;
  void AddSideRecord(std::string_view limiter, std::string_view key, const SideRecord& record) override;
  // Writes the end line, and whatever is still buffered.
  absl::Status Finish();

  absl::Status status() const override { return status_; }
  const RecordCounts& counts() const { return counts_; }

 private:
  JsonWriter& Begin(std::string_view type);
  void End();
  void Flush();

  const File& file_;
  std::string buffer_;
  JsonWriter json_{buffer_};
  RecordCounts counts_;
  absl::Status status_;
};

}  // namespace hotkv::admin
