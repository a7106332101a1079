#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/config/yaml_document.h"

namespace hotkv {

// A long list may have one mistake in every item, so only the first few places of each are told.
class YamlWarnings {
 public:
  explicit YamlWarnings(std::vector<std::string>& lines) : lines_(lines) {}

  void Add(const std::string& place, const std::string& message);

 private:
  std::vector<std::string>& lines_;
  std::map<std::string, size_t> counts_;
};

// Takes typed values from one mapping of a YAML file. Whatever is amiss is thrown as a ConfigError, with file and line.
// A key without a value is as good as absent.
class YamlTable {
 public:
  // The top of the file.
  static YamlTable OfFile(const std::string& file, YamlWarnings& warnings);

  std::vector<std::string_view> Keys() const;
  bool Has(std::string_view key) const { return Find(key) != nullptr; }
  // Each gives nothing, or false, if the key is absent.
  std::string Text(std::string_view key) const;
  // One value, or a list of them.
  std::vector<std::string> Texts(std::string_view key) const;
  bool Flag(std::string_view key) const;
  std::optional<uint32_t> Count(std::string_view key) const;
  std::optional<YamlTable> Table(std::string_view key) const;
  std::vector<YamlTable> Tables(std::string_view key) const;

  // "file:line" of a key, or of the table if it has no such key.
  std::string Place(std::string_view key) const;
  [[noreturn]] void Fail(std::string_view key, const std::string& message) const;
  void Warn(std::string_view key, const std::string& message) const;

 private:
  struct Source {
    std::string path;
    YamlFile file;
    YamlWarnings* warnings;
  };
  struct Item {
    int line;
    const YamlNode* value;
  };

  // `key` is the one that it stands under.
  YamlTable(const YamlNode& node, std::string_view key, std::shared_ptr<const Source> source);

  // Follows merge keys (`<<`) too, as long as `merges_left` lasts.
  void AddItems(const YamlNode& node, std::string_view key, int& merges_left, bool merged);
  const YamlNode* Find(std::string_view key) const;

  std::shared_ptr<const Source> source_;
  int line_;
  std::map<std::string_view, Item> items_;
};

}  // namespace hotkv
