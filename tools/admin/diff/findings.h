#pragma once

#include <set>
#include <string>
#include <vector>

namespace hotkv::admin {

// What `diff` has to say. An item may have further lines.
struct Findings {
  std::set<std::string> refused{};
  std::vector<std::string> changes{};
  std::vector<std::string> restart{};
  std::vector<std::string> left_behind{};
  std::vector<std::string> warnings{};
  std::vector<std::string> unchecked{};
};

inline std::string ShowChange(const std::string& what, const std::string& before, const std::string& after) {
  return what + "\n    from " + before + "\n    to   " + after;
}

}  // namespace hotkv::admin
