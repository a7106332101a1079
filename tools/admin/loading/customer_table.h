// The table that hotkv-admin import reads.
#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <string>

#include "limiter/base/bytes.h"
#include "limiter/limiter.h"

namespace hotkv::admin {

struct CustomerTable {
  // Each key once, as a string, and then its packed ImportedKey as another.
  ByteBuffer rows;
  uint64_t count = 0;
  uint64_t plans = 0;
  uint64_t limits = 0;
  uint64_t anchors = 0;
  // The keys that are not written as a gate's digests.
  uint64_t plain_keys = 0;
};

// Checks every row against these limiters. If any are bad, it warns of the first few, by their lines, and fails.
absl::StatusOr<CustomerTable> ReadCustomerTable(const std::string& path, std::span<const Limiter* const> limiters,
                                                bool hashes_keys);

// Whether a gate could have made this key by hashing.
bool IsDigestKey(std::string_view key);

}  // namespace hotkv::admin
