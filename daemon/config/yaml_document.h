#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

namespace hotkv {

// A tenth of the size of yaml-cpp's own, which matters for a list of 100,000 addresses.
struct YamlNode {
  enum class Kind : uint8_t { kNull, kScalar, kSequence, kMap };

  Kind kind = Kind::kNull;
  int line = 1;
  std::string text{};
  // A map has each key before its value. An alias is its anchor's node, so there may be cycles.
  std::vector<const YamlNode*> items{};
};

struct YamlFile {
  // Throws ConfigError.
  static YamlFile Read(const std::string& path);

  // Without the empty ones at the end.
  std::vector<const YamlNode*> documents;
  std::deque<YamlNode> nodes;
};

}  // namespace hotkv
