// The client's side of RESP2: writing commands, and reading replies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/reply.h"

namespace hotkv {

void AppendCommandHead(std::string& out, size_t words);
// The word is the two parts together.
void AppendCommandWord(std::string& out, std::string_view start, std::string_view rest = {});
std::string EncodeCommand(std::span<const std::string_view> words);
inline std::string EncodeCommand(std::initializer_list<std::string_view> words) {
  return EncodeCommand({words.begin(), words.size()});
}

// The bytes of the reply with which the input starts: 0 if it is not all there yet, and empty if it is no RESP2.
std::optional<size_t> MeasureReply(std::string_view input);

struct ReplyValue {
  enum class Type : uint8_t { kNull, kStatus, kError, kInteger, kBulk, kArray };

  // MeasureReply has found the bytes to be one whole reply.
  static ReplyValue Of(std::string_view reply);

  bool is_error() const { return type == Type::kError; }
  // Null if it has no such item, so that a reply of another shape reads as empty.
  const ReplyValue& operator[](size_t index) const;
  void WriteTo(Reply& reply) const;

  Type type = Type::kNull;
  int64_t number = 0;
  std::string text{};
  std::vector<ReplyValue> items{};
};

}  // namespace hotkv
