// Names and keys are arbitrary bytes. Whatever shows one to a person goes through here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hotkv {

// In single quotes, on one line, with control bytes escaped, and cut after 128 bytes.
std::string Quoted(std::string_view bytes);

// Whole, as one word of a command line that redis-cli reads back: as it is if it is plain, else in double quotes.
std::string CommandWord(std::string_view bytes);

bool EqualsIgnoringCase(std::string_view a, std::string_view b);

// Without the ASCII white space at either end.
std::string_view Trimmed(std::string_view text);

// Each item is trimmed. An empty text is one empty item.
std::vector<std::string_view> SplitAtCommas(std::string_view text);

}  // namespace hotkv
