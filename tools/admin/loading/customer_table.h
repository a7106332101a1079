// The table that hotkv-admin import reads.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "daemon/rules/declared_gate.h"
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
  // Those that a gate writes in another way than the table did.
  uint64_t gate_keys = 0;
};

struct ImportTarget {
  const Limiter* limiter;
  // Those that charge it, as far as they are known.
  std::vector<DeclaredGate> gates;
};

// Checks every row against these limiters. If any are bad, it warns of the first few, by their lines, and fails.
// Unless `hashes_keys` is false, keys are written as the gates would. If it is true, all others are hashed.
absl::StatusOr<CustomerTable> ReadCustomerTable(const std::string& path, std::span<const ImportTarget> targets,
                                                std::optional<bool> hashes_keys);

// Whether a gate could have made this key by hashing.
bool IsDigestKey(std::string_view key);

}  // namespace hotkv::admin
