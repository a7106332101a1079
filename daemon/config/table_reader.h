#pragma once

#include <toml++/toml.h>

#include <initializer_list>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/config/values.h"

namespace hotkv {

// Ends the reading of a config file. It never leaves LoadConfig.
class ConfigError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Takes typed values from one table of a config file. Whatever is amiss is thrown, with the file, line and setting.
class TableReader {
 public:
  // `name` goes before the keys in errors; the file's top level has none. Warnings are added to `warnings`.
  TableReader(const toml::table& table, std::string name, std::vector<std::string>& warnings, const Excuse& excuse)
      : table_(table), name_(std::move(name)), warnings_(warnings), excuse_(excuse) {}

  bool Has(std::string_view key) const { return table_.contains(key); }
  // In the order of their names.
  std::vector<std::string_view> Keys() const;
  bool IsTable(std::string_view key) const { return table_[key].is_table(); }
  bool IsBoolean(std::string_view key) const { return table_[key].is_boolean(); }
  // The error lists the keys, and not the aliases.
  void AllowOnly(const std::vector<std::string_view>& keys, const std::vector<std::string_view>& aliases = {}) const;
  void Require(std::initializer_list<std::string_view> keys) const;

  // Each is empty if the key is absent.
  std::optional<std::string> Text(std::string_view key) const;
  // A relative path starts at the file's directory.
  std::optional<std::string> Path(std::string_view key) const;
  std::optional<int64_t> Integer(std::string_view key, int64_t least, int64_t most) const;
  std::optional<int64_t> Time(std::string_view key, const TimeRange& range) const;
  std::optional<bool> Boolean(std::string_view key) const;
  std::optional<std::string> Choice(std::string_view key, Choices choices) const;
  // A number, or a string without the blanks around it, as a command would have it.
  std::optional<std::string> Word(std::string_view key) const;
  // A lone string is a list of one.
  std::optional<std::vector<std::string>> List(std::string_view key) const;
  // As Word, for each item of a list. A lone one is a list of one.
  std::vector<std::string> Words(std::string_view key) const;
  std::optional<TableReader> Table(std::string_view key) const;
  // Those written [[key]].
  std::vector<TableReader> Tables(std::string_view key) const;
  // One written { name = value }, or a list of them. None is empty.
  std::vector<TableReader> InlineTables(std::string_view key) const;

  // The whole table apart from that key, whatever its layout in the file.
  std::string OneLine(std::string_view left_out = {}) const;
  // "file:line" of a key, or of the table if it has no such key.
  std::string Place(std::string_view key) const;
  [[noreturn]] void Fail(std::string_view key, const std::string& message) const;
  void FailUnlessExcused(Missing what, std::string_view key, const std::string& message) const;
  // Each does nothing without a complaint.
  void FailOn(std::string_view key, const Complaint& complaint) const;
  void Warn(std::string_view key, const Complaint& complaint) const;

 private:
  std::string FullName(std::string_view key) const;
  std::string About(std::string_view key, const std::string& message) const;
  template <typename Value>
  std::optional<Value> Exactly(std::string_view key, const char* wanted) const;

  const toml::table& table_;
  std::string name_;
  std::vector<std::string>& warnings_;
  const Excuse& excuse_;
};

}  // namespace hotkv
