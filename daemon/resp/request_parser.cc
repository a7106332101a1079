#include "daemon/resp/request_parser.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <utility>

namespace hotkv {
namespace {

using Result = RequestParser::Result;

inline bool IsLineEnd(const char* at) { return std::memcmp(at, "\r\n", 2) == 0; }
// Above 9 for any other byte.
inline size_t DigitValue(char c) { return static_cast<unsigned char>(c - '0'); }

// Reads `digits CR LF`.
inline Result ReadLength(const char*& at, const char* end, size_t& length) {
  // Nearly every length has one or two digits.
  if (end - at >= 4 && DigitValue(at[0]) <= 9) {
    if (IsLineEnd(at + 1)) {
      length = DigitValue(*std::exchange(at, at + 3));
      return Result::kRequest;
    }
    if (DigitValue(at[1]) <= 9 && IsLineEnd(at + 2)) {
      length = (10 * DigitValue(at[0])) + DigitValue(at[1]);
      at += 4;
      return Result::kRequest;
    }
  }
  constexpr ptrdiff_t kMostDigits = 18;
  const char* const first = at;
  size_t value = 0;
  for (; at != end && DigitValue(*at) <= 9; ++at) {
    if (at - first == kMostDigits) return Result::kError;
    value = (value * 10) + DigitValue(*at);
  }
  if (at == end) return Result::kIncomplete;
  if (at == first || *at != '\r') return Result::kError;
  if (at + 1 == end) return Result::kIncomplete;
  if (at[1] != '\n') return Result::kError;
  at += 2;
  length = value;
  return Result::kRequest;
}

constexpr std::string_view kBlanks = " \t\r\v\f";

bool IsBlank(char c) { return kBlanks.find(c) != std::string_view::npos; }

// What a backslash stands for between double quotes. `line` starts just after it, and is not empty.
char TakeEscape(std::string_view& line) {
  unsigned char byte = 0;
  if (line.size() >= 3 && line[0] == 'x' && std::from_chars(&line[1], &line[2] + 1, byte, 16).ptr == &line[2] + 1) {
    line.remove_prefix(3);
    return static_cast<char>(byte);
  }
  const char letter = line.front();
  line.remove_prefix(1);
  const size_t known = std::string_view("nrtba").find(letter);
  return known == std::string_view::npos ? letter : "\n\r\t\b\a"[known];
}

// Adds the quoted text at the front of `line` to `word`. False unless the quote closes and ends the word.
bool TakeQuoted(std::string_view& line, std::string& word) {
  const char quote = line.front();
  line.remove_prefix(1);
  while (!line.empty()) {
    const char c = line.front();
    line.remove_prefix(1);
    if (c == quote) return line.empty() || IsBlank(line.front());
    const bool escapes = c == '\\' && !line.empty() && (quote == '"' || line.front() == quote);
    word += escapes ? TakeEscape(line) : c;
  }
  return false;
}

}  // namespace

Result RequestParser::Next(std::string_view& input, const RequestLimits& limits) {
  if (input.empty()) return Result::kIncomplete;
  const size_t before = arguments_.size();
  const Result result = input.front() == '*' ? ReadArray(input, limits) : ReadInline(input, limits);
  if (result != Result::kRequest) arguments_.resize(before);
  return result;
}

Result RequestParser::ReadArray(std::string_view& input, const RequestLimits& limits) {
  const char* at = input.begin() + 1;
  const char* const end = input.end();
  // Redis passes over an array of negative length, as it does over an empty one.
  const bool negative = at != end && *at == '-';
  if (negative) ++at;
  size_t count = 0;
  Result result = ReadLength(at, end, count);
  if (result == Result::kIncomplete) return result;
  if (negative) count = 0;
  if (result == Result::kError || count > limits.max_arguments) return Fail("invalid multibulk length");

  for (; count > 0; --count) {
    if (at == end) return Result::kIncomplete;
    if (*at != '$') return FailForType(*at);
    size_t length = 0;
    result = ReadLength(++at, end, length);
    if (result == Result::kIncomplete) return result;
    if (result == Result::kError || static_cast<size_t>(at - input.begin()) + length + 2 > limits.max_bytes) {
      return Fail("invalid bulk length");
    }
    if (static_cast<size_t>(end - at) < length + 2) return Result::kIncomplete;
    if (!IsLineEnd(at + length)) return Fail("expected CRLF after a bulk string");
    arguments_.emplace_back(at, length);
    at += length + 2;
  }
  input = {at, end};
  return Result::kRequest;
}

Result RequestParser::ReadInline(std::string_view& input, const RequestLimits& limits) {
  const size_t length = input.substr(0, limits.max_inline_bytes).find('\n');
  if (length == std::string_view::npos) {
    return input.size() < limits.max_inline_bytes ? Result::kIncomplete : Fail("too big inline request");
  }
  std::string_view line = input.substr(0, length);
  for (size_t count = 1;; ++count) {
    line.remove_prefix(std::min(line.find_first_not_of(kBlanks), line.size()));
    if (line.empty()) break;
    if (count > limits.max_arguments) return Fail("too big inline request");
    std::string_view word = line.substr(0, line.find_first_of(" \t\r\v\f\"'"));
    line.remove_prefix(word.size());
    if (!line.empty() && !IsBlank(line.front())) {
      std::string& quoted = unescaped_.emplace_front(word);
      if (!TakeQuoted(line, quoted)) return Fail("unbalanced quotes in request");
      word = quoted;
    }
    arguments_.push_back(word);
  }
  input.remove_prefix(length + 1);
  return Result::kRequest;
}

Result RequestParser::FailForType(char type) {
  return Fail(std::string("expected '$', got '") + (type >= ' ' && type <= '~' ? type : '?') + "'");
}

Result RequestParser::Fail(std::string_view error) {
  error_ = error;
  return Result::kError;
}

}  // namespace hotkv
