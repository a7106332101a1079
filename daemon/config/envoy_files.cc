#include "daemon/config/envoy_files.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "daemon/config/envoy_folder.h"
#include "daemon/config/envoy_limiters.h"
#include "daemon/config/table_reader.h"
#include "daemon/config/yaml_table.h"
#include "daemon/rules/descriptors.h"
#include "daemon/rules/ip_address.h"
#include "daemon/rules/keys.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

using KeyList = std::vector<std::string_view>;

// With anchors, a short file can nest without end.
constexpr size_t kMostDepth = 32;
constexpr size_t kMostDescriptors = 500'000;

const KeyList kDomainKeys = {"domain", "descriptors"};
const KeyList kDescriptorKeys = {"key",         "value",           "rate_limit",      "limiter",         "descriptors",
                                 "shadow_mode", "share_threshold", "detailed_metric", "value_to_metric", "quota_mode",
                                 "metadata"};
const KeyList kRateLimitKeys = {"unit", "requests_per_unit", "unlimited", "name", "replaces"};
const KeyList kReplacesKeys = {"name"};

// Envoy's service passes over a key that it knows from another level, so such a file must go on working.
void CheckKeys(const YamlTable& table, const KeyList& allowed) {
  for (const std::string_view key : table.Keys()) {
    const auto has_it = [&](const KeyList* keys) { return std::ranges::count(*keys, key) > 0; };
    if (has_it(&allowed)) continue;
    if (key == "limiter" || std::ranges::none_of(std::array{&kDomainKeys, &kDescriptorKeys, &kRateLimitKeys}, has_it)) {
      table.Fail(key, fmt::format("unknown key; here there may be {}", fmt::join(allowed, ", ")));
    }
    table.Warn(key, "has no effect at this level: check its indentation");
  }
}

const rules::TimeUnit* FindUnit(std::string_view name) {
  const auto* unit =
      std::ranges::find_if(rules::kTimeUnits, [&](const auto& of) { return EqualsIgnoringCase(of.name, name); });
  return unit != rules::kTimeUnits.end() ? unit : nullptr;
}

std::string Label(std::string_view key, std::string_view value) {
  return value.empty() ? std::string(key) : fmt::format("{}_{}", key, value);
}

class EnvoyReader {
 public:
  explicit EnvoyReader(Config& config) : config_(config), warnings_(config.warnings), limiters_(config) {}

  void Read() {
    const std::string& path = config_.settings.envoy_config;
    const EnvoyFolder folder = EnvoyFolder::List(path);
    if (!folder.error.empty())
      throw ConfigError(fmt::format("envoy.config: cannot read {}: {}", Quoted(path), folder.error));
    for (const std::string& file : folder.passed_over)
      warnings_.Add(Quoted(file), "is not read, since envoy.config takes only .yaml, .yml and files with no extension");
    if (folder.files.empty()) warnings_.Add("envoy.config", Quoted(path) + " has no files yet, so nobody is limited");
    auto domains = std::make_shared<rules::Domains>();
    for (const std::string& file : folder.files) ReadFile(file, *domains);
    limiters_.Declare();
    config_.envoy.domains = std::move(domains);
    config_.envoy.stamp = folder.stamp;
  }

 private:
  void ReadFile(const std::string& file, rules::Domains& domains) {
    const YamlTable top = YamlTable::OfFile(file, warnings_);
    if (top.Has("apiVersion"))
      top.Fail("apiVersion", "this is a Kubernetes manifest: give the file that is under its 'data'");
    CheckKeys(top, kDomainKeys);
    const std::string domain = top.Text("domain");
    if (domain.empty()) top.Fail("domain", "is missing");
    const size_t before = descriptors_;
    ReadChildren(top, {.keys = {domain}, .text = domain, .shown = domain}, domains[domain]);
    if (descriptors_ == before) top.Warn("descriptors", "there are none, so this file limits nobody");
    if (!config_.settings.envoy_hash_secrets) return;
    for (const rules::TimeUnit& unit : rules::kTimeUnits)
      config_.envoy.hashed_limiters.insert(rules::NameEnvoyLimiter(domain, unit));
  }

  void ReadChildren(const YamlTable& parent, const EntryPath& parent_path, rules::DescriptorNode& node) {
    for (const YamlTable& table : parent.Tables("descriptors")) {
      if (parent_path.keys.size() > kMostDepth)
        parent.Fail("descriptors", fmt::format("may nest {} levels", kMostDepth));
      if (++descriptors_ > kMostDescriptors)
        parent.Fail("descriptors", fmt::format("there may be {} in all", kMostDescriptors));
      CheckKeys(table, kDescriptorKeys);
      const std::string key = table.Text("key");
      const std::string value = table.Text("value");
      const bool is_secret = IsSecret(key, value);
      rules::KeyRoom room;
      const std::string shown = Label(key, is_secret ? rules::DigestKey(value, room) : value);
      if (key.empty()) table.Fail("key", "is missing");
      const bool shared = table.Flag("share_threshold");
      CheckValue(table, key, value, shared);
      if (table.Has("metadata")) table.Warn("metadata", "is not supported, so Envoy does not get it");
      rules::DescriptorNode* child = node.AddChild(key, value, shared);
      if (child == nullptr) table.Fail("key", Quoted(shown) + " is given twice at this level");
      EntryPath path = parent_path;
      path.keys.push_back(key);
      path.text += "." + Label(key, value);
      path.shown += "." + shown;
      path.has_value |= !value.empty();
      path.has_open_value |= child->counts_values_apart();
      path.ends_in_secret = is_secret;
      if (rules::NamesSecret(key)) {
        path.has_secret = true;
        path.has_open_secret |= child->counts_values_apart();
      }
      child->limit = ReadLimit(table, path, shared);
      ReadChildren(table, path, *child);
    }
  }

  bool IsSecret(const std::string& key, const std::string& value) const {
    return config_.settings.envoy_hash_secrets && !value.empty() && rules::NamesSecret(key) &&
           !rules::DescriptorNode::IsRange(key, value);
  }

  static void CheckValue(const YamlTable& table, const std::string& key, const std::string& value, bool shared) {
    if (rules::DescriptorNode::IsRange(key, value)) return;
    if (shared) table.Fail("share_threshold", "needs a value with a '*', or a network");
    const size_t slash = value.find('/');
    if (slash != std::string::npos && IpAddress::Parse(value.substr(0, slash)))
      table.Warn("value", "is no valid network, so it matches only this very text");
  }

  std::optional<rules::DescriptorLimit> ReadLimit(const YamlTable& descriptor, const EntryPath& path, bool shared) {
    rules::DescriptorLimit limit = {.is_default = !path.has_value,
                                    .shadow = descriptor.Flag("shadow_mode"),
                                    .quota = descriptor.Flag("quota_mode"),
                                    .hashes_open_values = path.has_open_secret && config_.settings.envoy_hash_secrets};
    if (!descriptor.Has("limiter") && !descriptor.Has("rate_limit")) return std::nullopt;
    std::string text = descriptor.Has("limiter") ? ReadNamedLimiters(descriptor, path, limit)
                                                 : ReadRateLimit(descriptor.Table("rate_limit").value(), path, limit);
    if (limit.shadow) text += ", shadow";
    if (limit.quota) text += ", quota";
    if (shared) text += ", shared";
    if (!limit.name.empty()) text += ", name " + limit.name;
    if (!limit.replaces.empty()) text += fmt::format(", replaces {}", fmt::join(limit.replaces, " "));
    limiters_.Describe(path, text);
    return limit;
  }

  // These two return the start of the limit's text.

  std::string ReadNamedLimiters(const YamlTable& descriptor, const EntryPath& path, rules::DescriptorLimit& limit) {
    const std::vector<std::string> names = descriptor.Texts("limiter");
    if (names.empty() || names.size() > rules::kMaxLimitersOfEntry)
      descriptor.Fail("limiter", fmt::format("must name 1 to {} limiters", rules::kMaxLimitersOfEntry));
    if (descriptor.Has("rate_limit"))
      descriptor.Fail("limiter", "stands in place of rate_limit, so give only one of them");
    if (limit.shadow) descriptor.Fail("shadow_mode", "does not go with limiter: give that limiter shadow = true");
    // Where the file fixes every value, the last one is the key.
    limit.hashes_open_values |= !path.has_open_value && path.ends_in_secret;
    for (const std::string& name : names) {
      if (name.empty() || name.size() > kMaxNameBytes) descriptor.Fail("limiter", "must be a name of 1 to 256 bytes");
      if (std::ranges::count(names, name) > 1) descriptor.Fail("limiter", Quoted(name) + " is given twice");
      config_.envoy.named_limiters.try_emplace(name, descriptor.Place("limiter"));
      if (limit.hashes_open_values) config_.envoy.hashed_limiters.insert(name);
    }
    limit.counter = std::make_shared<rules::DescriptorCounter>(rules::DescriptorCounter{names});
    return fmt::format("limiter {}", fmt::join(names, " "));
  }

  std::string ReadRateLimit(const YamlTable& table, const EntryPath& path, rules::DescriptorLimit& limit) {
    CheckKeys(table, kRateLimitKeys);
    limit.name = table.Text("name");
    for (const YamlTable& replaced : table.Tables("replaces")) {
      CheckKeys(replaced, kReplacesKeys);
      const std::string& name = limit.replaces.emplace_back(replaced.Text("name"));
      if (name.empty() || name == limit.name) replaced.Fail("name", "must be the name of another limit");
    }
    const rules::TimeUnit* unit = FindUnit(table.Text("unit"));
    if (table.Flag("unlimited")) {
      if (unit != nullptr) table.Fail("unit", "does not go with unlimited");
      return "unlimited";
    }
    if (unit == nullptr)
      table.Fail("unit", MustBe("second, minute, hour, day, week, month or year", table.Text("unit")));
    const std::optional<uint32_t> count = table.Count("requests_per_unit");
    if (!count) table.Warn("requests_per_unit", "is missing, so this limit is 0 and refuses every request");
    limit.requests_per_unit = count.value_or(0);
    limiters_.Add(limit, path, *unit, table);
    return fmt::format("{} per {}", limit.requests_per_unit, unit->name);
  }

  Config& config_;
  YamlWarnings warnings_;
  EnvoyLimiters limiters_;
  size_t descriptors_ = 0;
};

}  // namespace

void ReadEnvoyFiles(Config& config) { EnvoyReader(config).Read(); }

Config WithoutEnvoyFiles(Config config) {
  std::erase_if(config.limiters,
                [&](const DeclaredLimiter& limiter) { return config.envoy.levels_of_limiters.contains(limiter.name); });
  config.envoy = {};
  config.warnings.clear();
  return config;
}

absl::StatusOr<Config> WithEnvoyFiles(Config config) try {
  ReadEnvoyFiles(config);
  return config;
} catch (const ConfigError& error) {
  return absl::InvalidArgumentError(error.what());
}

std::optional<int64_t> FindEnvoyLimit(const DeclaredEnvoy& envoy, const Limiter& limiter, std::string_view key) {
  const auto found = envoy.levels_of_limiters.find(limiter.name());
  if (found == envoy.levels_of_limiters.end() || key.starts_with(rules::kDigestMark)) return std::nullopt;
  const std::span keys = std::span(found->second).subspan(1);
  const std::vector<std::string> values = keys.size() == 1 ? std::vector{std::string(key)} : rules::SplitKey(key);
  std::vector<rules::DescriptorEntry> entries;
  for (size_t i = 0; values.size() == keys.size() && i < keys.size(); ++i) entries.push_back({keys[i], values[i]});
  std::string scratch;
  const rules::DescriptorLimit* limit = envoy.domains->at(found->second.front()).Match(entries, scratch).limit;
  if (limit != nullptr && limit->counter && limit->counter->limiters.front() == limiter.name())
    return limit->is_default ? std::nullopt : std::optional(limit->requests_per_unit);
  // A block list does not limit those who are not on it.
  return limiter.policy().limit == 0 ? std::optional(kMaxInteger) : std::nullopt;
}

}  // namespace hotkv
