#include "daemon/resp/reply_writer.h"

#include <algorithm>
#include <charconv>

namespace hotkv {
namespace {

constexpr std::string_view kLineEnd = "\r\n";
// A type, a sign, 19 digits and the line's end.
constexpr size_t kMaxNumberLine = 23;

inline char* PutNumberLine(char* at, char type, int64_t value) {
  *at++ = type;
  if (value >= 0 && value < 10) {
    *at++ = static_cast<char>('0' + value);
  } else {
    at = std::to_chars(at, at + 20, value).ptr;
  }
  return PutBytes(at, kLineEnd);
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
