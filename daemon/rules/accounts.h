#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "daemon/spreadsheet/spreadsheet.h"
#include "limiter/base/bytes.h"

namespace hotkv::rules {

// A gate's table of API keys, with the account and the plan of each. It keeps only the keys' digests. It has two blocks
// of memory however many rows there are, so freeing it holds nobody up.
class Accounts {
 public:
  struct Row {
    std::string_view account;
    // Empty if the table has no such column.
    std::string_view plan;
  };

  // An error names the file and the line, and never a key.
  static absl::StatusOr<std::shared_ptr<const Accounts>> Read(const std::string& path);

  std::optional<Row> Find(std::string_view key) const;
  // It is the same for tables with the same rows.
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  // The first half of a key's SHA-256.
  using Digest = std::array<char, 16>;

  absl::Status AddRow(SpreadsheetRow cells);
  absl::Status AddDigest(std::string_view digest, uint32_t place);
  // A row without a plan has one that another row gives its account.
  void FillBlankPlans();
  Row RowAt(uint32_t place) const;

  absl::flat_hash_map<Digest, uint32_t> places_;
  ByteBuffer rows_;
  uint64_t fingerprint_ = 0;
  bool has_plans_ = false;
};

}  // namespace hotkv::rules
