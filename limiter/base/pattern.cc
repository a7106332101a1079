#include "limiter/base/pattern.h"

#include <span>

namespace hotkv {

Pattern::Pattern(std::string_view text) : prefix(text.substr(0, text.find('*'))) {
  for (text.remove_prefix(prefix.size()); !text.empty(); text.remove_prefix(after_stars.back().size())) {
    text.remove_prefix(1);
    after_stars.emplace_back(text.substr(0, text.find('*')));
  }
}

std::string Pattern::Text() const {
  std::string text = prefix;
  for (const std::string& piece : after_stars) text += '*' + piece;
  return text;
}

bool Pattern::RestMatches(std::string_view rest) const {
  // Taking each piece at its first place leaves the most room for those that follow.
  for (const std::string& piece : std::span(after_stars).first(after_stars.size() - 1)) {
    const size_t at = rest.find(piece);
    if (at == std::string_view::npos) return false;
    rest.remove_prefix(at + piece.size());
  }
  return rest.ends_with(after_stars.back());
}

}  // namespace hotkv
