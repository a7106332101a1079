#include "daemon/http/escapes.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <boost/locale/utf.hpp>
#include <charconv>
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

std::string PercentEncoded(std::string_view bytes) {
  constexpr std::string_view kPlainMarks = "-._~:/";
  std::string text;
  for (const char c : bytes) {
    if (absl::ascii_isalnum(static_cast<uint8_t>(c)) || kPlainMarks.find(c) != std::string_view::npos) {
      text += c;
    } else {
      text += fmt::format("%{:02X}", static_cast<uint8_t>(c));
    }
  }
  return text;
}

std::string QueryDecoded(std::string_view text) {
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(1)) {
    auto byte = static_cast<uint8_t>(text.front() == '+' ? ' ' : text.front());
    if (uint8_t value = 0; byte == '%' && text.size() >= 3 &&
                           std::from_chars(text.data() + 1, text.data() + 3, value, 16).ptr == text.data() + 3) {
      byte = value;
      text.remove_prefix(2);
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace hotkv::http
