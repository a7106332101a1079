#include "daemon/config/envoy_limiters.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "daemon/config/table_reader.h"
#include "daemon/rules/keys.h"
#include "limiter/base/text.h"

namespace hotkv {

EnvoyLimiters::EnvoyLimiters(Config& config) : config_(config) {
  for (const DeclaredLimiter& limiter : config.limiters) names_.insert(limiter.name);
}

std::string EnvoyLimiters::Numbered(const std::string& path, std::map<std::string, int>& uses) {
  const int number = ++uses[path];
  return number == 1 ? path : fmt::format("{}~{}", path, number);
}

void EnvoyLimiters::Add(rules::DescriptorLimit& limit, const EntryPath& path, const rules::TimeUnit& unit,
                        const YamlTable& table) {
  limit.former_name = rules::NameEnvoyLimiter(Numbered(path.text, uses_of_entry_paths_));
  if (limit.hashes_open_values) config_.envoy.hashed_limiters.insert(limit.former_name);
  // Entries that block count nothing, so they can have a limiter that shows their limit.
  const bool blocks = limit.requests_per_unit == 0 && !limit.is_default;
  Group& group = families_[path.keys].groups[{&unit, blocks}];
  Policy& policy = group.limiter.policy;
  if (!group.counter) {
    group.counter = std::make_shared<rules::DescriptorCounter>(rules::DescriptorCounter{
        .window_ms = unit.window_ms, .hashes_keys = path.has_secret && config_.settings.envoy_hash_secrets});
    group.limiter.place = table.Place("unit");
    policy = {.algorithm = Algorithm::kFixedWindow, .limit = 0, .window_ms = unit.window_ms, .shadow = true};
  }
  limit.counter = group.counter;
  policy.shadow &= limit.shadow;
  if (limit.is_default) {
    group.has_default = true;
    group.limiter.name = limit.former_name;
    group.limiter.place = table.Place("unit");
    policy.limit = limit.requests_per_unit;
  } else if (!group.has_default) {
    policy.limit = std::max(policy.limit, limit.requests_per_unit);
  }
}

void EnvoyLimiters::Describe(const EntryPath& path, const std::string& text) {
  families_[path.keys].texts[path.shown] = text;
}

void EnvoyLimiters::Declare() {
  std::map<std::string, int> uses;
  for (auto& [keys, family] : families_) {
    const std::string path = Numbered(fmt::to_string(fmt::join(keys, ".")), uses);
    DeclareFamily(keys, path, family);
    // A long list is one line of the audit trail.
    constexpr size_t kMostTexts = 100;
    if (rules::KeyRoom room; family.texts.size() > kMostTexts) {
      const std::string_view digest = rules::DigestKey(fmt::to_string(family.texts), room);
      family.texts = {{path + "_...", fmt::format("{} entries, {}", family.texts.size(), digest)}};
    }
    config_.envoy.limit_texts.merge(family.texts);
  }
}

void EnvoyLimiters::DeclareFamily(const std::vector<std::string>& keys, const std::string& path, Family& family) {
  for (auto& [kind, group] : family.groups) {
    const auto& [unit, blocks] = kind;
    const std::string with_unit = rules::NameEnvoyLimiter(blocks ? path + ":blocked" : path, *unit);
    std::string& name = group.limiter.name;
    if (!group.has_default) name = with_unit;
    if (!names_.insert(name).second) {
      throw ConfigError(
          fmt::format("{}: unit: this limit's name, {}, is another limiter's", group.limiter.place, Quoted(name)));
    }
    group.counter->limiters = {name};
    if (!blocks) group.counter->other_name = group.has_default ? with_unit : rules::NameEnvoyLimiter(path);
    if (group.counter->hashes_keys) config_.envoy.hashed_limiters.insert(name);
    config_.envoy.levels_of_limiters[name] = keys;
    config_.limiters.push_back(group.limiter);
  }
}

}  // namespace hotkv
