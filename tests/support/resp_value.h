// The client's side of RESP, written apart from the daemon's so that each checks the other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv::test {

struct RespValue {
  // The first byte on the wire, but '_' for every kind of null.
  char type = '_';
  std::string text{};
  // A map's keys and values alternate.
  std::vector<RespValue> items{};

  int64_t Integer() const;
  // The value after `name` in a map or a flat array.
  const RespValue& Field(std::string_view name) const;
  // One line to compare against: +OK, -ERR text, nil, [1 2 0 3 0], {name api limit 3}.
  std::string Show() const;
};

std::string EncodeRequest(const std::vector<std::string>& words);
// Splits at blanks.
std::vector<std::string> SplitWords(std::string_view line);
// Takes a reply from the front of `bytes`, if a whole one is there.
std::optional<RespValue> TakeReply(std::string_view& bytes);

}  // namespace hotkv::test
