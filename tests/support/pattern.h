#pragma once

#include <algorithm>
#include <string_view>

namespace hotkv::test {

// Whether a shown reply fits a pattern, in which * stands for a number, ~ for a word, and ... at the end for any
// ending.
inline bool FitsPattern(std::string_view shown, std::string_view pattern) {
  for (; !pattern.empty(); pattern.remove_prefix(1)) {
    if (pattern == "...") return true;
    size_t length = shown.starts_with(pattern.front()) ? 1 : 0;
    if (pattern.front() == '*') length = std::min(shown.find_first_not_of("0123456789"), shown.size());
    if (pattern.front() == '~') length = std::min(shown.find_first_of(" ]"), shown.size());
    if (length == 0) return false;
    shown.remove_prefix(length);
  }
  return shown.empty();
}

}  // namespace hotkv::test
