#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "daemon/commands/reply.h"

namespace hotkv {

// Whether a text can stand as one field of CLIENT LIST. If not, it replies with the error.
inline bool CheckClientLabel(Reply& reply, std::string_view what, std::string_view text) {
  if (text.size() > 256) {
    reply.Error("ERR " + std::string(what) + " cannot be longer than 256 bytes.");
    return false;
  }
  if (std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; })) return true;
  reply.Error("ERR " + std::string(what) + " cannot contain spaces, newlines or special characters.");
  return false;
}

}  // namespace hotkv
