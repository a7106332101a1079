#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotkv::rules {

// A text in which each '*' stands for any run of bytes. Matching never goes back, whatever the input.
class Pattern {
 public:
  explicit Pattern(std::string_view text);

  bool Matches(std::string_view text) const {
    return after_stars_.empty() ? text == prefix_
                                : text.starts_with(prefix_) && RestMatches(text.substr(prefix_.size()));
  }
  // What stands before the first star.
  const std::string& prefix() const { return prefix_; }

 private:
  bool RestMatches(std::string_view rest) const;

  std::string prefix_;
  std::vector<std::string> after_stars_;
};

}  // namespace hotkv::rules
