// Names and keys are arbitrary bytes. Whatever shows one to a person goes through here.
#pragma once

#include <string>
#include <string_view>

namespace hotkv {

// In single quotes, on one line, with control bytes escaped, and cut after 128 bytes.
std::string Quoted(std::string_view bytes);

bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// Without the ASCII white space at either end.
std::string_view Trimmed(std::string_view text);

}  // namespace hotkv
