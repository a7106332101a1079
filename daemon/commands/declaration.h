// What a config file does to a limiter, in the daemon or through the module.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/catalog.h"

namespace hotkv {

inline constexpr std::string_view kEnvoyLimiterMark = "envoy.";

struct Declaration {
  // Empty if the file no longer has the limiter.
  std::optional<Policy> policy{};
  // A file with a lower one than the limiter has changes nothing, and above 0 neither does a second file with the same
  // one. It is 0 on one machine.
  int64_t revision = 0;
};

struct DeclarationResult {
  // For the audit trail. They are the same if nothing has changed.
  std::string before{};
  std::string after{};
  std::vector<std::string> warnings{};
};

// Why the limiter cannot take this policy, as the rest of an error that starts with its place in the file.
std::optional<std::string> FindDeclarationConflict(Limiter& limiter, const Policy& policy, const Operation& operation);

// Whether the policy is the declared one, but for what stays while it has keys.
bool Fulfils(Policy policy, const Policy& declared);

// Why a limiter that has this policy and revision after the declaration has not taken it; empty if that is not why.
std::string WhyRevisionIsTaken(const Policy& policy, int64_t revision, const Declaration& declaration);

// There is no such conflict. Empty if the limiter is new and the catalog is full.
std::optional<DeclarationResult> Declare(Catalog& catalog, const std::string& name, const Declaration& declaration,
                                         const Operation& operation);

// The length of the longest key that it has anything for in memory. It takes time in proportion to the keys.
size_t FindLongestKey(const Limiter& limiter);

}  // namespace hotkv
