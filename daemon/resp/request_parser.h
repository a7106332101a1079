#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv {

struct RequestLimits {
  size_t max_arguments = 1024;
  // Of a whole request, framing included.
  size_t max_bytes = size_t{1} << 20;
  size_t max_inline_bytes = size_t{64} << 10;
};

// Splits bytes into requests: RESP arrays of bulk strings, or inline lines. It keeps nothing of an incomplete request,
// which the caller offers again once it has more.
class RequestParser {
 public:
  enum class Result : uint8_t { kRequest, kIncomplete, kError };

  // Takes the first request from the front of `input`, and adds its arguments to arguments(). A blank line or an empty
  // array is a request with none. After any other result, both are as they were.
  Result Next(std::string_view& input, const RequestLimits& limits);

  // Of all requests since Clear. They point into the input, or into this object.
  std::span<const std::string_view> arguments() const { return arguments_; }
  void Clear() {
    arguments_.clear();
    unescaped_.clear();
  }

  // What Redis would put after "Protocol error: ".
  const std::string& error() const { return error_; }

 private:
  [[gnu::always_inline]] inline Result ReadArray(std::string_view& input, const RequestLimits& limits);
  [[gnu::noinline]] Result ReadInline(std::string_view& input, const RequestLimits& limits);
  [[gnu::cold]] Result Fail(std::string_view error);
  [[gnu::cold]] Result FailForType(char type);

  std::vector<std::string_view> arguments_;
  // Inline words that had quotes. A list, so that views of them stay valid.
  std::forward_list<std::string> unescaped_;
  std::string error_;
};

}  // namespace hotkv
