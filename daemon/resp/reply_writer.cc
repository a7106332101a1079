#include "daemon/resp/reply_writer.h"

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
constexpr uint64_t kThousand = 1000;
constexpr auto kSmallLines = [] {
  std::array<SmallLine, 2 * kThousand> lines{};
  for (size_t value = 0; value < lines.size(); ++value) {
    SmallLine& line = lines[value];
    for (size_t power = kThousand; power > 0; power /= 10) {
      if (value >= power || power == 1) line.text[line.size++] = static_cast<char>('0' + (value / power % 10));
    }
    for (const char c : kLineEnd) line.text[line.size++] = c;
  }
  return lines;
}();

inline char* PutSmallLine(char* at, uint64_t value) {
  std::memcpy(at, &kSmallLines[value], sizeof(SmallLine));
  return at + kSmallLines[value].size;
}

// The line of its thousands, whose end gives way to the last three digits of a line from 1000 to 1999.
[[gnu::noinline]] char* PutLargeLine(char* at, uint64_t value) {
  constexpr size_t kTailBytes = 3 + kLineEnd.size();
  const uint64_t thousands = value / kThousand;
  at = (thousands < kSmallLines.size() ? PutSmallLine(at, thousands) : PutLargeLine(at, thousands)) - kLineEnd.size();
  std::memcpy(at, &kSmallLines[kThousand + (value % kThousand)].text[1], kTailBytes);
  return at + kTailBytes;
}

inline char* PutNumberLine(char* at, char type, int64_t value) {
  *at++ = type;
  auto size = static_cast<uint64_t>(value);
  if (size < kSmallLines.size()) return PutSmallLine(at, size);
  if (value < 0) {
    *at++ = '-';
    size = -size;
  }
  return size < kSmallLines.size() ? PutSmallLine(at, size) : PutLargeLine(at, size);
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
