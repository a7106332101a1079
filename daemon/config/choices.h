// The words that a setting may be chosen from.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hotkv {

class Choices {
 public:
  // The choices are joined by '|'. Each is its name and then its synonyms, with blanks between: "info|warn warning".
  constexpr explicit Choices(std::string_view list) : list_(list) {}

  // The name of the choice that a word means. Letter case, stray blanks, and '-' or a blank for '_' do not matter.
  std::optional<std::string> Find(std::string_view word) const;
  // Without the synonyms.
  std::string JoinNames(const std::string& separator) const;

 private:
  std::string_view list_;
};

inline constexpr Choices kBooleans("true yes on 1|false no off 0");

}  // namespace hotkv
