#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace hotkv::tokens {

// What has become of a request's token. Only with the first two do its claims count.
enum class Verdict : uint8_t {
  kValid,
  // It lacks a claim that a key needs.
  kNoClaim,
  kMissing,
  kMalformed,
  kWrongAlgorithm,
  kUnknownKey,
  kBadSignature,
  kWrongIssuer,
  kWrongAudience,
  kNoExpiry,
  kExpired,
  kNotYetValid,
  kNoKeys,
  // It could not be verified in time.
  kBusy,
};

// As metrics and /v1/explain name them.
inline constexpr auto kVerdictNames = std::to_array<std::string_view>(
    {"valid", "no_claim", "missing", "malformed", "wrong_algorithm", "unknown_key", "bad_signature", "wrong_issuer",
     "wrong_audience", "no_expiry", "expired", "not_yet_valid", "no_keys", "busy"});
static_assert(kVerdictNames.size() == static_cast<size_t>(Verdict::kBusy) + 1);

}  // namespace hotkv::tokens
