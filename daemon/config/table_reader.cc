#include "daemon/config/table_reader.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "limiter/base/text.h"

namespace hotkv {

std::vector<std::string_view> TableReader::Keys() const {
  std::vector<std::string_view> keys;
  for (const auto& [key, value] : table_) keys.push_back(key.str());
  return keys;
}

void TableReader::AllowOnly(const std::vector<std::string_view>& keys,
                            const std::vector<std::string_view>& aliases) const {
  for (const auto& [key, value] : table_) {
    if (std::ranges::count(keys, key.str()) > 0 || std::ranges::count(aliases, key.str()) > 0) continue;
    throw ConfigError(fmt::format("{}: unknown setting {}; {} has {}", Place(key.str()), Quoted(key.str()),
                                  name_.empty() ? "the top level" : "[" + name_ + "]", fmt::join(keys, ", ")));
  }
}

void TableReader::Require(std::initializer_list<std::string_view> keys) const {
  for (const std::string_view key : keys) {
    if (!table_.contains(key)) Fail(key, "is missing");
  }
}

template <typename Value>
std::optional<Value> TableReader::Exactly(std::string_view key, const char* wanted) const {
  std::optional<Value> value = table_[key].value_exact<Value>();
  if (!value && table_.contains(key)) Fail(key, std::string("must be ") + wanted);
  return value;
}

std::optional<std::string> TableReader::Text(std::string_view key) const {
  return Exactly<std::string>(key, "a string in quotes");
}

std::optional<std::string> TableReader::Path(std::string_view key) const {
  std::optional<std::string> path = Text(key);
  if (!path || path->empty()) return path;
  return std::filesystem::path(*table_.source().path).parent_path() / *path;
}

std::optional<int64_t> TableReader::Integer(std::string_view key, int64_t least, int64_t most) const {
  std::optional<int64_t> value;
  if (const auto word = Word(key)) FailOn(key, ReadIntegerValue(*word, least, most, value.emplace()));
  return value;
}

std::optional<int64_t> TableReader::Time(std::string_view key, const TimeRange& range) const {
  std::optional<int64_t> value;
  if (const auto word = Word(key)) FailOn(key, ReadTimeValue(*word, range, value.emplace()));
  return value;
}

std::optional<bool> TableReader::Boolean(std::string_view key) const {
  if (!table_[key].is_string() && !table_[key].is_integer()) return Exactly<bool>(key, "true or false");
  bool value = false;
  FailOn(key, ReadBooleanValue(Word(key).value(), value));
  return value;
}

std::optional<std::string> TableReader::Choice(std::string_view key, Choices choices) const {
  std::optional<std::string> name;
  if (const auto word = Text(key)) FailOn(key, ReadChoiceValue(*word, choices, name.emplace()));
  return name;
}

std::optional<std::string> TableReader::Word(std::string_view key) const {
  if (const auto integer = table_[key].value_exact<int64_t>()) return std::to_string(*integer);
  // The shortest text that reads back as the same double is the decimal that was written, up to 15 digits.
  if (const auto fraction = table_[key].value_exact<double>()) return fmt::format("{}", *fraction);
  const std::optional<std::string> text = Exactly<std::string>(key, "a number or a string");
  return text ? std::optional<std::string>(Trimmed(*text)) : std::nullopt;
}

std::optional<std::vector<std::string>> TableReader::List(std::string_view key) const {
  constexpr const char* kWanted = "a string or a list of strings";
  const toml::array* array = table_[key].as_array();
  if (array == nullptr) {
    const std::optional<std::string> lone = Exactly<std::string>(key, kWanted);
    return lone ? std::optional(std::vector{*lone}) : std::nullopt;
  }
  std::vector<std::string> items;
  for (const toml::node& item : *array) {
    if (!item.is_string()) Fail(key, std::string("must be ") + kWanted);
    items.push_back(item.as_string()->get());
  }
  return items;
}

std::vector<std::string> TableReader::Words(std::string_view key) const {
  const toml::array* array = table_[key].as_array();
  if (array == nullptr) return {Word(key).value()};
  std::vector<std::string> words;
  for (const toml::node& item : *array) {
    if (!item.is_string() && !item.is_integer()) Fail(key, "must be a list of whole numbers or strings");
    words.push_back(item.is_string() ? item.as_string()->get() : std::to_string(item.as_integer()->get()));
  }
  return words;
}

std::optional<TableReader> TableReader::Table(std::string_view key) const {
  if (!table_.contains(key)) return std::nullopt;
  if (!table_[key].is_table()) Fail(key, fmt::format("must be a section, written [{}]", key));
  return TableReader(*table_[key].as_table(), std::string(key), warnings_, excuse_);
}

std::vector<TableReader> TableReader::Tables(std::string_view key) const {
  std::vector<TableReader> tables;
  const toml::array* array = table_[key].as_array();
  if (!table_.contains(key) || (array != nullptr && array->empty())) return tables;
  if (!table_[key].is_array_of_tables()) Fail(key, fmt::format("must be written [[{}]], once for each", FullName(key)));
  for (const toml::node& item : *array) tables.emplace_back(*item.as_table(), FullName(key), warnings_, excuse_);
  return tables;
}

std::string TableReader::OneLine(std::string_view left_out) const {
  toml::table kept = table_;
  kept.erase(left_out);
  kept.is_inline(false);
  std::ostringstream text;
  text << kept;
  return absl::StrJoin(absl::StrSplit(text.str(), '\n', absl::SkipWhitespace()), " ");
}

std::vector<TableReader> TableReader::InlineTables(std::string_view key) const {
  std::vector<TableReader> tables = table_[key].is_array_of_tables() ? Tables(key) : std::vector<TableReader>();
  if (table_[key].is_table()) tables.emplace_back(*table_[key].as_table(), FullName(key), warnings_, excuse_);
  const auto is_empty = [](const TableReader& table) { return table.table_.empty(); };
  if (Has(key) && (tables.empty() || std::ranges::any_of(tables, is_empty))) {
    Fail(key, R"(must be written as { Name = "value" }, or be a list of those)");
  }
  return tables;
}

std::string TableReader::FullName(std::string_view key) const {
  return fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key);
}

std::string TableReader::Place(std::string_view key) const {
  const auto found = table_.find(key);
  const toml::source_region& region = found != table_.end() ? found->first.source() : table_.source();
  return fmt::format("{}:{}", *region.path, region.begin.line);
}

std::string TableReader::About(std::string_view key, const std::string& message) const {
  return fmt::format("{}: {}: {}", Place(key), FullName(key), message);
}

void TableReader::Fail(std::string_view key, const std::string& message) const {
  throw ConfigError(About(key, message));
}

void TableReader::FailUnlessExcused(Missing what, std::string_view key, const std::string& message) const {
  if (!excuse_ || !excuse_(what, About(key, message))) Fail(key, message);
}

void TableReader::FailOn(std::string_view key, const Complaint& complaint) const {
  if (complaint) Fail(key, *complaint);
}

void TableReader::Warn(std::string_view key, const Complaint& complaint) const {
  if (complaint) warnings_.push_back(About(key, *complaint));
}

}  // namespace hotkv
