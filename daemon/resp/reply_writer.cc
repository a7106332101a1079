#include "daemon/resp/reply_writer.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace hotkv {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
// A type, a sign, 19 digits and the line's end.
constexpr size_t kMaxNumberLine = 23;

// Most numbers in a decision are small. Their lines are looked up, which takes no branch on the number of digits.
struct SmallLine {
  std::array<char, 7> text{};
  uint8_t size = 0;
};
constexpr auto kSmallLines = [] {
  std::array<SmallLine, 1000> lines{};
  for (size_t value = 0; value < lines.size(); ++value) {
    SmallLine& line = lines[value];
    for (size_t power = 100; power > 0; power /= 10) {
      if (value >= power || power == 1) line.text[line.size++] = static_cast<char>('0' + (value / power % 10));
    }
    for (const char c : kLineEnd) line.text[line.size++] = c;
  }
  return lines;
}();

[[gnu::noinline]] char* PutLargeLine(char* at, int64_t value) {
  return PutBytes(fmt::format_to(at, FMT_COMPILE("{}"), value), kLineEnd);
}

inline char* PutNumberLine(char* at, char type, int64_t value) {
  *at++ = type;
  if (static_cast<uint64_t>(value) >= kSmallLines.size()) return PutLargeLine(at, value);
  const SmallLine& line = kSmallLines[static_cast<size_t>(value)];
  std::memcpy(at, &line, sizeof line);
  return at + line.size;
}

}  // namespace

void ReplyWriter::Bulk(std::string_view bytes) {
  Number('$', std::ssize(bytes));
  out_.Append(bytes);
  out_.Append(kLineEnd);
}

void ReplyWriter::Integers(std::span<const int64_t> values) {
  char* at = PutNumberLine(out_.Reserve((values.size() + 1) * kMaxNumberLine), '*', std::ssize(values));
  for (const int64_t value : values) at = PutNumberLine(at, ':', value);
  out_.Commit(at);
}

void ReplyWriter::Text(std::string_view text) {
  const std::string_view format = resp3_ ? "txt:" : "";
  Number(resp3_ ? '=' : '$', std::ssize(format) + std::ssize(text));
  out_.Append(format);
  out_.Append(text);
  out_.Append(kLineEnd);
}

void ReplyWriter::Line(char type, std::string_view text) {
  char* at = out_.Reserve(1 + text.size() + kLineEnd.size());
  *at++ = type;
  at = std::ranges::replace_copy_if(text, at, [](char c) { return c == '\r' || c == '\n'; }, ' ').out;
  out_.Commit(PutBytes(at, kLineEnd));
}

void ReplyWriter::Number(char type, int64_t value) {
  out_.Commit(PutNumberLine(out_.Reserve(kMaxNumberLine), type, value));
}

}  // namespace hotkv
