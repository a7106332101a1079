#include "daemon/http/escapes.h"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>
#include <cstdint>

namespace hotkv::http {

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

}  // namespace hotkv::http
