#include "daemon/rules/pattern.h"

#include <span>

namespace hotkv::rules {

Pattern::Pattern(std::string_view text) : prefix_(text.substr(0, text.find('*'))) {
  for (text.remove_prefix(prefix_.size()); !text.empty(); text.remove_prefix(after_stars_.back().size())) {
    text.remove_prefix(1);
    after_stars_.emplace_back(text.substr(0, text.find('*')));
  }
}

bool Pattern::RestMatches(std::string_view rest) const {
  // Taking each piece at its first place leaves the most room for those that follow.
  for (const std::string& piece : std::span(after_stars_).first(after_stars_.size() - 1)) {
    const size_t at = rest.find(piece);
    if (at == std::string_view::npos) return false;
    rest.remove_prefix(at + piece.size());
  }
  return rest.ends_with(after_stars_.back());
}

}  // namespace hotkv::rules
