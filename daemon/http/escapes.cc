#include "daemon/http/escapes.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <boost/locale/utf.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/pct_string_view.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <cstdint>

namespace hotkv::http {
namespace {

bool BeginsWithHexByte(std::string_view text) {
  return text.size() >= 2 && absl::ascii_isxdigit(static_cast<uint8_t>(text[0])) &&
         absl::ascii_isxdigit(static_cast<uint8_t>(text[1]));
}

}  // namespace

std::string Readable(std::string_view bytes) {
  namespace utf = boost::locale::utf;
  std::string text;
  while (!bytes.empty()) {
    const char* end = bytes.data();
    const utf::code_point point = utf::utf_traits<char>::decode(end, bytes.data() + bytes.size());
    const bool control = point < 0x20 || (point >= 0x7F && point < 0xA0);
    if (control || !utf::is_valid_codepoint(point)) {
      text += fmt::format("\\x{:02x}", static_cast<uint8_t>(bytes.front()));
      bytes.remove_prefix(1);
      continue;
    }
    if (point == '\\') text += '\\';
    const auto size = static_cast<size_t>(end - bytes.data());
    text += bytes.substr(0, size);
    bytes.remove_prefix(size);
  }
  return text;
}

std::string PercentEncoded(std::string_view bytes) {
  return boost::urls::encode(bytes, boost::urls::unreserved_chars + ':' + '/');
}

std::string QueryDecoded(std::string_view text) {
  // Boost refuses a percent sign that begins no escape, so such a one is escaped first.
  std::string escaped;
  for (size_t at = 0; at < text.size(); ++at) {
    escaped += text[at];
    if (text[at] == '%' && !BeginsWithHexByte(text.substr(at + 1))) escaped += "25";
  }
  boost::urls::encoding_opts options;
  options.space_as_plus = true;
  return boost::urls::pct_string_view(escaped).decode(options);
}

}  // namespace hotkv::http
