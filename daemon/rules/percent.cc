#include "daemon/rules/percent.h"

#include <boost/url/pct_string_view.hpp>
#include <charconv>
#include <cstdint>

namespace hotkv::rules {
namespace {

bool BeginsWithByteToDecode(std::string_view text, std::string_view kept) {
  uint8_t byte = 0;
  if (text.size() < 2 || std::from_chars(text.begin(), text.begin() + 2, byte, 16).ptr != text.begin() + 2)
    return false;
  return kept.find(static_cast<char>(byte)) == std::string_view::npos;
}

std::string Decode(std::string_view text, std::string_view kept, bool plus_is_blank) {
  // Boost decodes every escape and refuses a stray percent sign, so a sign that is to stay is escaped first.
  std::string escaped;
  escaped.reserve(text.size());
  for (size_t at = 0; at < text.size(); ++at) {
    escaped += text[at];
    if (text[at] == '%' && !BeginsWithByteToDecode(text.substr(at + 1), kept)) escaped += "25";
  }
  boost::urls::encoding_opts options;
  options.space_as_plus = plus_is_blank;
  return boost::urls::pct_string_view(escaped).decode(options);
}

}  // namespace

std::string PercentDecoded(std::string_view text, std::string_view kept) { return Decode(text, kept, false); }

std::string QueryDecoded(std::string_view text) { return Decode(text, {}, /*plus_is_blank=*/true); }

}  // namespace hotkv::rules
