#pragma once

#include <string_view>
#include <vector>

#include "tests/support/resp_value.h"

namespace hotkv::fuzz {

// Requires that the bytes are whole replies, and nothing else.
std::vector<test::RespValue> ReadReplies(std::string_view bytes);

}  // namespace hotkv::fuzz
