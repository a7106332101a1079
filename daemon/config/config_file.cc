#include "daemon/config/config_file.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "daemon/config/declarations.h"
#include "daemon/config/envoy_files.h"
#include "daemon/config/gate_table.h"
#include "daemon/config/password.h"
#include "daemon/config/table_reader.h"
#include "daemon/config/toml_file.h"
#include "daemon/rules/accounts.h"
#include "daemon/rules/keys.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

// Where a setting got the value that counts.
struct Origin {
  // "file:line: " or "VARIABLE: ", or empty for a flag.
  std::string prefix;
  Complaint doubt;
};
// By the settings' full names. One that has its default is absent.
using Origins = std::map<std::string, Origin>;

std::optional<std::vector<std::string>> ReadSettingWords(const TableReader& table, const Setting& setting) {
  if (std::holds_alternative<Setting::List>(setting.type)) return table.List(setting.name);
  std::optional<std::string> word;
  if (std::holds_alternative<Setting::Path>(setting.type)) {
    word = table.Path(setting.name);
  } else if (!std::holds_alternative<Setting::Boolean>(setting.type)) {
    word = table.Word(setting.name);
  } else if (const std::optional<bool> value = table.Boolean(setting.name)) {
    word = *value ? "true" : "false";
  }
  return word ? std::optional(std::vector{*word}) : std::nullopt;
}

void ReadSection(const TableReader& table, std::string_view section, Config& config, Origins& origins) {
  std::vector<std::string_view> names;
  for (const Setting& setting : AllSettings()) {
    if (setting.section != section) continue;
    names.push_back(setting.name);
    const std::optional<std::vector<std::string>> words = ReadSettingWords(table, setting);
    if (!words) continue;
    table.FailOn(setting.name, setting.Set(config.settings, *words));
    if (std::holds_alternative<Setting::Path>(setting.type) && !words->front().empty())
      config.written_paths[setting.FullName()] = table.Text(setting.name).value();
    origins[setting.FullName()] = {table.Place(setting.name) + ": ", setting.Doubt(*words)};
  }
  table.AllowOnly(names);
}

template <typename ReadOne>
auto ReadNamedTables(const TableReader& top, std::string_view key, ReadOne read_one) {
  std::vector<decltype(read_one(top))> all;
  std::set<std::string> names;
  for (const TableReader& table : top.Tables(key)) {
    all.push_back(read_one(table));
    if (!names.insert(all.back().name).second) table.Fail("name", Quoted(all.back().name) + " is declared twice");
  }
  return all;
}

void ReadClusterExtras(const TableReader& top, Config& config, Origins& origins) {
  // It is the whole file's, so people also write it at the top.
  if (const std::optional<int64_t> revision = top.Integer("revision", 0, kMaxInteger)) {
    if (origins.contains("cluster.revision")) top.Fail("revision", "is also given under [cluster]");
    config.settings.cluster_revision = *revision;
    origins["cluster.revision"] = {top.Place("revision") + ": ", std::nullopt};
  }
  const std::optional<TableReader> cluster = top.Table("cluster");
  if (!cluster) return;
  if (cluster->Has("url") && !config.settings.has_cluster()) cluster->Fail("url", "needs at least one URL");
  if (!config.settings.cluster_password_file.empty()) config.cluster_password = ReadPassword(*cluster);
}

void AddGatesTo(Scope& scope, const std::vector<DeclaredGate>& gates) {
  if (scope.is_whole()) return;
  for (const DeclaredGate& gate : gates) {
    std::vector<std::string_view> names;
    for (const DeclaredRule& rule : gate.rules) names.insert(names.end(), rule.limiters.begin(), rule.limiters.end());
    if (!names.empty() && std::ranges::all_of(names, [&scope](std::string_view name) { return scope.Has(name); }))
      scope.gates.push_back(gate.name);
  }
}

void NoteSecrets(const TableReader& top, Config& config) {
  for (const TableReader& user : top.Tables("user")) {
    const std::string name = user.Text("name").value();
    if (const std::optional<std::string> path = user.Path("password_file")) config.reloaded_files.push_back(*path);
    if (const std::optional<std::string> variable = user.Text("password_env"))
      config.password_variables[name] = *variable;
    config.file_texts["the password_file of user " + Quoted(name)] = user.Text("password_file").value_or("");
  }
  for (const DeclaredGate& gate : config.gates) {
    if (rules::KeyRoom room; gate.jwt && gate.jwt->source != DeclaredJwt::Source::kUrl && !gate.jwt->keys.empty()) {
      config.file_texts["the keys for the tokens of gate " + Quoted(gate.name)] =
          rules::DigestKey(gate.jwt->keys, room).substr(0, rules::kDigestMark.size() + 8);
    }
    if (gate.accounts)
      config.file_texts["the accounts of gate " + Quoted(gate.name)] = std::to_string(gate.accounts->fingerprint());
  }
}

void ReadConfigFile(Config& config, Origins& origins, const Excuse& excuse) {
  const toml::table document = ReadTomlFile(config.file);
  const TableReader top(document, "", config.warnings, excuse);
  std::vector<std::string_view> sections;
  for (const Setting& setting : AllSettings()) {
    if (!sections.empty() && sections.back() == setting.section) continue;
    sections.push_back(setting.section);
    if (const auto table = top.Table(setting.section)) ReadSection(*table, setting.section, config, origins);
  }
  sections.insert(sections.end(), {"limiter", "user", "gate"});
  top.AllowOnly(sections, /*aliases=*/{"revision"});
  ReadClusterExtras(top, config, origins);
  config.limiters = ReadNamedTables(top, "limiter", ReadLimiterTable);
  config.users = ReadNamedTables(top, "user", ReadUserTable);
  config.gates = ReadNamedTables(top, "gate", ReadGateTable);
  for (DeclaredUser& user : config.users) AddGatesTo(user.scope, config.gates);
  config.gives_hash_keys_over = origins.contains("ratelimit.hash_keys_over");
  config.gives_hash_secrets = origins.contains("envoy.hash_secrets");
  for (DeclaredGate& gate : config.gates) {
    for (DeclaredRule& rule : gate.rules) rule.key.plain_bytes = config.settings.plain_key_bytes();
    config.reloaded_files.insert(config.reloaded_files.end(), gate.files.begin(), gate.files.end());
  }
  NoteSecrets(top, config);
  for (const TableReader& gate : top.Tables("gate")) config.gate_texts.merge(DescribeGateTable(gate));
  const Settings& settings = config.settings;
  for (const std::string& path :
       {config.file, settings.tls_cert_file, settings.tls_key_file, settings.tls_client_ca_file}) {
    if (!path.empty()) config.reloaded_files.push_back(path);
  }
  if (!settings.envoy_config.empty()) ReadEnvoyFiles(config);
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const CommandLine& line) {
  Config config = {.file = line.config_file, .warnings = line.warnings};
  Origins origins;
  try {
    if (!config.file.empty()) ReadConfigFile(config, origins, line.excuse);
  } catch (const ConfigError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  for (const CommandLine::Flag& flag : line.flags) {
    const std::string name = flag.setting->FullName();
    const std::string in_file = flag.setting->Show(config.settings);
    flag.setting->Set(config.settings, flag.words);
    config.flagged[name] = flag.variable.empty() ? std::string(flag.setting->flag) : flag.variable;
    // Unlike a flag, a variable is easily forgotten, and an edit of the file would then seem to have worked.
    if (!flag.variable.empty() && origins.contains(name) && in_file != flag.setting->Show(config.settings)) {
      config.warnings.push_back(
          fmt::format("{}{}: has no effect, since {} is set", origins[name].prefix, name, flag.variable));
    }
    origins[name] = {flag.variable.empty() ? "" : flag.variable + ": ", flag.setting->Doubt(flag.words)};
  }
  for (const auto& [name, origin] : origins) {
    if (origin.doubt) config.warnings.push_back(origin.prefix + name + ": " + *origin.doubt);
  }

  std::optional<Conflict> conflict = FindConflict(config.settings);
  if (!config.settings.has_cluster() && std::ssize(config.limiters) > config.settings.max_limiters) {
    conflict = {"ratelimit.max_limiters", fmt::format("is below the {} limiters declared", config.limiters.size())};
  }
  config.asked = config.settings;
  if (!conflict) return config;
  return absl::InvalidArgumentError(origins[conflict->setting].prefix + conflict->setting + ": " + conflict->message);
}

}  // namespace hotkv
