// The limits of Envoy's rate limit service, as its YAML files nest them, and which of them a descriptor gets.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/declaration.h"
#include "limiter/base/pattern.h"

namespace hotkv::rules {

struct TimeUnit {
  std::string_view name;
  // In Envoy's messages.
  int number;
  int64_t window_ms;
};

inline constexpr int64_t kUnitDayMs = 86'400'000;
inline constexpr auto kTimeUnits = std::to_array<TimeUnit>({{"second", 1, 1000},
                                                            {"minute", 2, 60'000},
                                                            {"hour", 3, 3'600'000},
                                                            {"day", 4, kUnitDayMs},
                                                            {"week", 7, 7 * kUnitDayMs},
                                                            {"month", 5, 30 * kUnitDayMs},
                                                            {"year", 6, 365 * kUnitDayMs}});

inline constexpr size_t kMaxLimitersOfEntry = 8;

// Where the hits of some entries are counted. It does not depend on their values, so a caller keeps its count when
// another entry comes to match it.
struct DescriptorCounter {
  // One that the files declare, or all that an entry names.
  std::vector<std::string> limiters{};
  // Empty if they are named.
  std::optional<int64_t> window_ms{};
  // The name that the declared one has when an entry for any value comes or goes.
  std::string other_name{};
  bool hashes_keys = false;
};

struct DescriptorLimit {
  // Null if it is unlimited.
  std::shared_ptr<const DescriptorCounter> counter{};
  int64_t requests_per_unit = 0;
  // No level has a value, so its limit is also its limiter's.
  bool is_default = false;
  bool shadow = false;
  bool quota = false;
  // For a limiter that it names, and for its former one: a secret is among the match's `open_values`.
  bool hashes_open_values = false;
  // Up to version 0.2.0 each entry had a limiter of its own, by this name.
  std::string former_name{};
  // What Envoy is told, and what `replaces` goes by.
  std::string name{};
  std::vector<std::string> replaces{};
};

struct DescriptorEntry {
  std::string_view key;
  std::string_view value;
};

// The texts are views of the descriptor and of the nodes.
struct DescriptorMatch {
  using Values = absl::InlinedVector<std::string_view, 4>;

  // Null if the descriptor has none.
  const DescriptorLimit* limit = nullptr;
  // One for each level. Where the values share a count, it is the one in the file.
  Values values{};
  // Those of the levels that count several values apart, or else the last of all.
  Values open_values{};
};

// The root is a domain, and every other node an item of a `descriptors` list.
class DescriptorNode {
 public:
  // Whether such an entry matches several values, and not all.
  static bool IsRange(std::string_view key, std::string_view value);

  // An empty value stands for any, a network for its addresses, and a star for any run of bytes. The values of a
  // `shared` range have one count together. Null if there is such a child already.
  DescriptorNode* AddChild(std::string_view key, std::string_view value, bool shared);

  // At each level a value comes first, then the narrowest network, then the first pattern, and then any value.
  DescriptorMatch Match(std::span<const DescriptorEntry> entries, std::string& scratch) const;

  bool counts_values_apart() const { return counts_values_apart_; }

  std::optional<DescriptorLimit> limit;

 private:
  struct Wildcard {
    Pattern pattern;
    size_t place;
    const DescriptorNode* node;
  };
  // A search costs one look-up for each length of a prefix, however long the list is.
  struct Children {
    // By `key`, or by `key_value`.
    absl::flat_hash_map<std::string, std::unique_ptr<DescriptorNode>> by_label;
    absl::flat_hash_map<std::string, const DescriptorNode*> networks;
    std::set<int, std::greater<>> network_bits;
    // By what stands before their first star.
    absl::flat_hash_map<std::string, std::vector<Wildcard>> wildcards;
    std::set<size_t> prefix_lengths;
  };

  const DescriptorNode* FindChild(const DescriptorEntry& entry, std::string& scratch) const;
  const DescriptorNode* FindNetwork(const DescriptorEntry& entry) const;
  const DescriptorNode* FindWildcard(std::string_view label) const;

  std::string value_;
  bool counts_values_apart_ = false;
  // Null if it has none.
  std::unique_ptr<Children> children_;
};

using Domains = std::map<std::string, DescriptorNode, std::less<>>;

// kEnvoyLimiterMark and the path. One that is too long is cut, and ends in a digest.
std::string NameEnvoyLimiter(std::string_view path);
// With a domain alone as its path, it is the one for the limits that come in requests.
std::string NameEnvoyLimiter(std::string_view path, const TimeUnit& unit);

}  // namespace hotkv::rules
