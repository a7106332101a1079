#include "limiter/text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>

namespace hotkv {

std::string Quoted(std::string_view bytes) {
  constexpr size_t kShownBytes = 128;
  const std::string_view shown = bytes.substr(0, kShownBytes);
  return "'" + absl::CHexEscape({shown.data(), shown.size()}) + (bytes.size() > kShownBytes ? "...'" : "'");
}

bool EqualsIgnoringCase(std::string_view a, std::string_view b) {
  return absl::EqualsIgnoreCase({a.data(), a.size()}, {b.data(), b.size()});
}

}  // namespace hotkv
