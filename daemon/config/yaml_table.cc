#include "daemon/config/yaml_table.h"

#include <fmt/format.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <limits>

#include "daemon/config/table_reader.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

using Kind = YamlNode::Kind;

// Enough for any file that people write, and an end for an anchor that merges itself.
constexpr int kMostMerges = 64;

}  // namespace

void YamlWarnings::Add(const std::string& place, const std::string& message) {
  constexpr size_t kMostPlaces = 5;
  const size_t count = ++counts_[message];
  if (count > kMostPlaces) return;
  lines_.push_back(
      fmt::format("{}: {}{}", place, message, count == kMostPlaces ? " (no more such places are told)" : ""));
}

YamlTable YamlTable::OfFile(const std::string& file, YamlWarnings& warnings) {
  const auto source = std::make_shared<const Source>(Source{file, YamlFile::Read(file), &warnings});
  const std::vector<const YamlNode*>& documents = source->file.documents;
  if (documents.empty()) throw ConfigError(file + ": the file is empty, and needs a domain");
  if (documents.size() > 1) {
    warnings.Add(fmt::format("{}:{}", file, documents[1]->line),
                 "only the file's first document is read, so nothing from here on is a limit");
  }
  return {*documents.front(), "top", source};
}

YamlTable::YamlTable(const YamlNode& node, std::string_view key, std::shared_ptr<const Source> source)
    : source_(std::move(source)), line_(node.line) {
  int merges_left = kMostMerges;
  AddItems(node, key, merges_left, /*merged=*/false);
}

void YamlTable::AddItems(const YamlNode& node, std::string_view key, int& merges_left, bool merged) {
  if (node.kind != Kind::kMap) Fail(key, "must have lines of the form 'key: value'");
  std::vector<const YamlNode*> bases;
  for (size_t at = 1; at < node.items.size(); at += 2) {
    const std::string_view name = node.items[at - 1]->text;
    const Item item = {node.items[at - 1]->line, node.items[at]};
    if (name == "<<" && item.value->kind == Kind::kSequence) {
      bases.insert(bases.end(), item.value->items.begin(), item.value->items.end());
    } else if (name == "<<") {
      bases.push_back(item.value);
    } else if (!items_.emplace(name, item).second && !merged) {
      items_[name] = item;
      Warn(name, "is given twice, and only this one counts");
    }
  }
  for (const YamlNode* base : bases) {
    if (--merges_left < 0) Fail("<<", fmt::format("merges more than {} tables", kMostMerges));
    AddItems(*base, "<<", merges_left, /*merged=*/true);
  }
}

std::vector<std::string_view> YamlTable::Keys() const {
  std::vector<std::string_view> keys;
  keys.reserve(items_.size());
  for (const auto& [key, item] : items_) keys.push_back(key);
  return keys;
}

const YamlNode* YamlTable::Find(std::string_view key) const {
  const auto found = items_.find(key);
  return found != items_.end() && found->second.value->kind != Kind::kNull ? found->second.value : nullptr;
}

std::string YamlTable::Text(std::string_view key) const {
  const YamlNode* node = Find(key);
  if (node != nullptr && node->kind != Kind::kScalar) Fail(key, "must be one value, not a list or a table");
  return node != nullptr ? node->text : "";
}

std::vector<std::string> YamlTable::Texts(std::string_view key) const {
  std::vector<std::string> texts;
  const YamlNode* node = Find(key);
  if (node == nullptr) return texts;
  for (const YamlNode* item : node->kind == Kind::kSequence ? node->items : std::vector{node}) {
    if (item->kind != Kind::kScalar) Fail(key, "must be one value, or a list such as [a, b]");
    texts.push_back(item->text);
  }
  return texts;
}

bool YamlTable::Flag(std::string_view key) const {
  bool flag = false;
  if (Has(key) && !YAML::convert<bool>::decode(YAML::Node(Text(key)), flag))
    Fail(key, MustBe("true or false", Text(key)));
  return flag;
}

std::optional<uint32_t> YamlTable::Count(std::string_view key) const {
  if (!Has(key)) return std::nullopt;
  std::string digits = Text(key);
  std::erase(digits, '_');
  int64_t count = 0;
  if (const Complaint complaint = ReadIntegerValue(digits, 0, std::numeric_limits<uint32_t>::max(), count)) {
    Fail(key, *complaint);
  }
  return static_cast<uint32_t>(count);
}

std::optional<YamlTable> YamlTable::Table(std::string_view key) const {
  const YamlNode* node = Find(key);
  return node != nullptr ? std::optional(YamlTable(*node, key, source_)) : std::nullopt;
}

std::vector<YamlTable> YamlTable::Tables(std::string_view key) const {
  std::vector<YamlTable> tables;
  const YamlNode* node = Find(key);
  if (node == nullptr) return tables;
  if (node->kind != Kind::kSequence) Fail(key, "must be a list, in which each item starts with '- '");
  tables.reserve(node->items.size());
  for (const YamlNode* item : node->items) tables.push_back({*item, key, source_});
  return tables;
}

std::string YamlTable::Place(std::string_view key) const {
  const auto found = items_.find(key);
  return fmt::format("{}:{}", source_->path, found != items_.end() ? found->second.line : line_);
}

void YamlTable::Fail(std::string_view key, const std::string& message) const {
  throw ConfigError(fmt::format("{}: {}: {}", Place(key), CommandWord(key), message));
}

void YamlTable::Warn(std::string_view key, const std::string& message) const {
  source_->warnings->Add(Place(key), fmt::format("{}: {}", CommandWord(key), message));
}

}  // namespace hotkv
