#include "daemon/config/yaml_document.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "daemon/config/table_reader.h"
#include "limiter/base/text.h"
#include "storage/file.h"

namespace hotkv {
namespace {

constexpr size_t kMostYamlBytes = size_t{64} << 20;

class YamlBuilder final : public YAML::EventHandler {
 public:
  explicit YamlBuilder(YamlFile& file) : file_(file), open_{&file.documents} {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { Add(YamlNode::Kind::kNull, mark, anchor); }
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    open_.back()->push_back(anchors_.at(anchor));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Add(YamlNode::Kind::kScalar, mark, anchor).text = value;
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(&Add(YamlNode::Kind::kSequence, mark, anchor).items);
  }
  void OnSequenceEnd() override { open_.pop_back(); }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back(&Add(YamlNode::Kind::kMap, mark, anchor).items);
  }
  void OnMapEnd() override { open_.pop_back(); }

 private:
  YamlNode& Add(YamlNode::Kind kind, const YAML::Mark& mark, YAML::anchor_t anchor) {
    YamlNode& node = file_.nodes.emplace_back(YamlNode{kind, std::max(0, mark.line) + 1});
    open_.back()->push_back(&node);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &node;
    return node;
  }

  YamlFile& file_;
  // The lists that have begun and not ended.
  std::vector<std::vector<const YamlNode*>*> open_;
  std::map<YAML::anchor_t, const YamlNode*> anchors_;
};

}  // namespace

YamlFile YamlFile::Read(const std::string& path) {
  absl::StatusOr<std::string> text = ReadSmallFile(path, kMostYamlBytes);
  if (!text.ok()) throw ConfigError(std::string(text.status().message()));
  // YAML lets a line end in CR alone, and yaml-cpp does not.
  if (text->find('\n') == std::string::npos) std::ranges::replace(*text, '\r', '\n');
  const bool has_odd_blanks = text->find("\n\t") != std::string::npos || text->find("\xC2\xA0") != std::string::npos;
  std::istringstream stream(*std::move(text));
  YamlFile file;
  YamlBuilder builder(file);
  // After a stray comma, yaml-cpp finds empty documents without end.
  constexpr size_t kMostDocuments = 10'000;
  try {
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
      if (file.documents.size() > kMostDocuments)
        throw ConfigError(fmt::format("{}:{}: not valid YAML", path, file.documents.back()->line));
    }
  } catch (const YAML::Exception& error) {
    throw ConfigError(
        fmt::format("{}:{}: not valid YAML: {}{}", path, error.mark.line + 1, Quoted(error.msg),
                    has_odd_blanks ? "; the file has tabs or non-breaking spaces where YAML needs plain ones" : ""));
  }
  while (!file.documents.empty() && file.documents.back()->kind == YamlNode::Kind::kNull) file.documents.pop_back();
  return file;
}

}  // namespace hotkv
