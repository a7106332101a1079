#pragma once

#include <yaml-cpp/yaml.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hotkv {

// Takes typed values from one mapping of a YAML file. Whatever is amiss is thrown as a ConfigError, with file and line.
// A key without a value is as good as absent.
class YamlTable {
 public:
  // The top of the file. Warnings are added to `warnings`.
  static YamlTable OfFile(const std::string& file, std::vector<std::string>& warnings);

  std::vector<std::string> Keys() const;
  bool Has(const std::string& key) const { return Find(key) != nullptr; }
  // Each gives nothing, or false, if the key is absent.
  std::string Text(const std::string& key) const;
  bool Flag(const std::string& key) const;
  std::optional<uint32_t> Count(const std::string& key) const;
  std::optional<YamlTable> Table(const std::string& key) const;
  std::vector<YamlTable> Tables(const std::string& key) const;

  // "file:line" of a key, or of the table if it has no such key.
  std::string Place(const std::string& key) const;
  [[noreturn]] void Fail(const std::string& key, const std::string& message) const;
  void Warn(const std::string& key, const std::string& message) const;

 private:
  struct Item {
    int line;
    YAML::Node value;
  };

  // `key` is the one that it stands under.
  YamlTable(const YAML::Node& node, const std::string& key, std::string file, std::vector<std::string>& warnings);

  // Follows merge keys (`<<`) too, as long as `merges_left` lasts.
  void AddItems(const YAML::Node& node, const std::string& key, int& merges_left, bool merged);
  const YAML::Node* Find(const std::string& key) const;

  std::string file_;
  int line_;
  std::vector<std::string>* warnings_;
  std::map<std::string, Item> items_;
};

}  // namespace hotkv
