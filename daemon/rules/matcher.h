#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "daemon/rules/declared_gate.h"
#include "daemon/rules/fault.h"
#include "daemon/rules/nested_index.h"
#include "daemon/rules/path_forms.h"
#include "daemon/rules/visit.h"
#include "limiter/base/numbers.h"
#include "limiter/base/pattern.h"

namespace hotkv::rules {

// Finds the rules that a request matches. Where there is doubt, a limit or a denial matches and an exemption does not.
// Rules with a path or a network are found through an index, so it hardly matters how many they are.
class Matcher {
 public:
  struct Match {
    // Its place among the rules.
    size_t rule;
    // If not kNone, one of the rule's conditions cannot be told, and all its others hold.
    Fault fault = Fault::kNone;
  };

  explicit Matcher(std::span<const DeclaredRule> rules);

  // In the order of the rules, and valid until the next call.
  std::span<const Match> Find(const Visit& visit) {
    if (has_conditions_) Search(visit);
    return matches_;
  }

 private:
  using Patterns = std::vector<Pattern>;
  struct HeaderTest {
    std::string name;
    Patterns values;
  };
  // All the tests of one item have to pass.
  using HeaderTests = std::vector<std::vector<HeaderTest>>;
  struct Rule {
    bool exempts = false;
    bool has_paths = false;
    bool has_networks = false;
    Patterns methods{};
    Patterns hosts{};
    HeaderTests headers{};
    HeaderTests claims{};
    // The last searches in which an index found it.
    uint64_t path_search = 0;
    uint64_t address_search = 0;
  };
  struct PrefixRange {
    std::string prefix;

    std::string_view first() const { return prefix; }
    bool Contains(std::string_view path) const { return path.starts_with(prefix); }
    bool operator<(const PrefixRange& other) const { return prefix < other.prefix; }
  };
  struct PathTest {
    size_t rule;
    Pattern pattern;
  };
  struct AddressRange {
    Uint128 low;
    Uint128 high;

    Uint128 first() const { return low; }
    bool Contains(Uint128 address) const { return low <= address && address <= high; }
    bool operator<(const AddressRange& other) const { return low != other.low ? low < other.low : high > other.high; }
  };

  void AddRule(const DeclaredRule& declared);
  void IndexPath(size_t rule, std::string_view pattern);
  void Search(const Visit& visit);
  void SearchPaths(const Visit& visit);
  void SearchPathForm(std::string_view form, std::string_view plain);
  void SearchNetworks(const IpAddress& address, bool in_doubt);
  void TryRule(size_t place, const Visit& visit);
  bool MethodMatches(const Rule& rule, std::string_view sent) const;
  static HeaderTests CompileTests(const std::vector<std::vector<HeaderCondition>>& items);
  static bool HeadersMatch(const HeaderTests& items, const Headers& headers, bool needs_every_value);

  std::vector<Rule> rules_;
  bool has_conditions_ = false;
  bool has_hosts_ = false;
  NestedIndex<PrefixRange, PathTest> paths_;
  // Apart, since ::/0 covers the range in which IPv4 is held.
  NestedIndex<AddressRange, size_t> ipv4_networks_;
  NestedIndex<AddressRange, size_t> ipv6_networks_;
  // The rules that are in no index.
  std::vector<size_t> unindexed_;

  // Of the current search.
  uint64_t search_ = 0;
  PathForms path_;
  std::string method_;
  std::string host_;
  std::vector<size_t> found_;
  std::vector<Match> matches_;
};

}  // namespace hotkv::rules
