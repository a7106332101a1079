#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotkv {

// A text in which each '*' stands for any run of bytes. Matching never goes back, whatever the input.
struct Pattern {
  Pattern() = default;
  explicit Pattern(std::string_view text);

  bool Matches(std::string_view text) const {
    return after_stars.empty() ? text == prefix : text.starts_with(prefix) && RestMatches(text.substr(prefix.size()));
  }
  std::string Text() const;

  // What stands before the first star, and after each.
  std::string prefix;
  std::vector<std::string> after_stars;

  bool operator==(const Pattern&) const = default;

 private:
  bool RestMatches(std::string_view rest) const;
};

}  // namespace hotkv
