#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/config/config.h"
#include "daemon/config/yaml_table.h"

namespace hotkv {

// Where an entry stands in Envoy's files.
struct EntryPath {
  // The domain, and then the key of each level.
  std::vector<std::string> keys;
  // The domain, and each level's `key` or `key_value`, joined by points.
  std::string text;
  // The same for logs, with a digest in place of each secret.
  std::string shown;
  bool has_value = false;
  // A level counts several values apart.
  bool has_open_value = false;
  // A level has a name that suggests a secret, and one that takes several values has.
  bool has_secret = false;
  bool has_open_secret = false;
  // The last level's value is one secret, and secrets are hashed.
  bool ends_in_secret = false;
};

// Gives the entries their limiters. Those with the same keys and the same unit share one, whatever their values.
class EnvoyLimiters {
 public:
  explicit EnvoyLimiters(Config& config);

  // Sets the counter and the former name of a limit that has all else. `table` is its rate_limit.
  void Add(rules::DescriptorLimit& limit, const EntryPath& path, const rules::TimeUnit& unit, const YamlTable& table);
  // Notes the entry for the audit trail.
  void Describe(const EntryPath& path, const std::string& text);
  // After the last entry. It throws ConfigError.
  void Declare();

 private:
  struct Group {
    std::shared_ptr<rules::DescriptorCounter> counter;
    DeclaredLimiter limiter;
    // It has the entry without any value, which gives it its name and its limit.
    bool has_default = false;
  };
  // The entries with the same keys.
  struct Family {
    // By their unit, and whether their limit is 0.
    std::map<std::pair<const rules::TimeUnit*, bool>, Group> groups;
    std::map<std::string, std::string> texts;
  };

  // With points in a key or a value, two limits can have the same path.
  static std::string Numbered(const std::string& path, std::map<std::string, int>& uses);
  void DeclareFamily(const std::vector<std::string>& keys, const std::string& path, Family& family);

  Config& config_;
  std::set<std::string> names_;
  std::map<std::string, int> uses_of_entry_paths_;
  std::map<std::vector<std::string>, Family> families_;
};

}  // namespace hotkv
