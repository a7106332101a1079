#pragma once

#include <string>
#include <string_view>

namespace hotkv::rules {

// A percent sign without two hex digits stands for itself. The escapes of the bytes in `kept` stay as they are.
std::string PercentDecoded(std::string_view text, std::string_view kept = {});

// The same for a name or a value in a query, where a plus is a blank.
std::string QueryDecoded(std::string_view text);

}  // namespace hotkv::rules
