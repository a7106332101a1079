#include "daemon/config/config_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "daemon/config/declarations.h"
#include "daemon/config/gate_table.h"
#include "daemon/config/table_reader.h"
#include "limiter/text.h"
#include "storage/file.h"

namespace hotkv {
namespace {

// "file:line" of each setting that the file gave, by its full name.
using Places = std::map<std::string, std::string>;

toml::table ParseToml(const std::string& file) {
  const absl::StatusOr<std::string> text = ReadSmallFile(file);
  if (!text.ok()) throw ConfigError(std::string(text.status().message()));
  try {
    return toml::parse(*text, file);
  } catch (const toml::parse_error& error) {
    const toml::source_position where = error.source().begin;
    std::istringstream lines(*text);
    std::string line;
    for (toml::source_index number = 0; number < where.line; ++number) std::getline(lines, line);
    // The parser's message quotes what it stumbled over.
    const bool secret = line.find("password") != std::string::npos;
    throw ConfigError(
        fmt::format("{}:{}:{}: {}", file, where.line, where.column,
                    secret ? "not valid TOML (no details, since the line may hold a password)" : error.description()));
  }
}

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

void ReadSection(const TableReader& table, std::string_view section, Settings& settings, Places& places) {
  std::vector<std::string_view> names;
  for (const Setting& setting : AllSettings()) {
    if (setting.section != section) continue;
    names.push_back(setting.name);
    const std::optional<std::vector<std::string>> words = ReadSettingWords(table, setting);
    if (!words) continue;
    if (const std::optional<std::string> fault = setting.Set(settings, *words)) table.Fail(setting.name, *fault);
    places[setting.FullName()] = table.Place(setting.name);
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

void ReadConfigFile(Config& config, Places& places) {
  const toml::table document = ParseToml(config.file);
  const TableReader top(document, "");
  std::vector<std::string_view> sections;
  for (const Setting& setting : AllSettings()) {
    if (!sections.empty() && sections.back() == setting.section) continue;
    sections.push_back(setting.section);
    if (const auto table = top.Table(setting.section)) ReadSection(*table, setting.section, config.settings, places);
  }
  sections.insert(sections.end(), {"limiter", "user", "gate"});
  top.AllowOnly(sections);
  config.limiters = ReadNamedTables(top, "limiter", ReadLimiterTable);
  config.users = ReadNamedTables(top, "user", ReadUserTable);
  config.gates = ReadNamedTables(top, "gate", ReadGateTable);
}

}  // namespace

absl::StatusOr<Config> LoadConfig(const CommandLine& line) {
  Config config = {.file = line.config_file};
  Places places;
  try {
    if (!config.file.empty()) ReadConfigFile(config, places);
  } catch (const ConfigError& error) {
    return absl::InvalidArgumentError(error.what());
  }
  for (const CommandLine::Flag& flag : line.flags) {
    flag.setting->Set(config.settings, flag.words);
    places.erase(flag.setting->FullName());
  }

  std::optional<Conflict> conflict = FindConflict(config.settings);
  if (std::ssize(config.limiters) > config.settings.max_limiters) {
    conflict = {"ratelimit.max_limiters", fmt::format("is below the {} limiters declared", config.limiters.size())};
  }
  if (!conflict) return config;
  const std::string place = places.contains(conflict->setting) ? places[conflict->setting] + ": " : "";
  return absl::InvalidArgumentError(place + conflict->setting + ": " + conflict->message);
}

}  // namespace hotkv
