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

// How many bytes have to be added, removed or replaced to turn one name into the other, apart from letter case.
// It gives up at `enough`.
size_t EditDistance(std::string_view from, std::string_view to, size_t enough);

// Without the ASCII white space at either end.
std::string_view Trimmed(std::string_view text);

// Also without the no-break and zero-width spaces that text brings along from a mail or a web page.
std::string_view WithoutPastedBlanks(std::string_view text);
// Some editors put one at the start of a file.
std::string_view WithoutByteOrderMark(std::string_view text);

// Each item is trimmed. An empty text is one empty item.
std::vector<std::string_view> SplitAtCommas(std::string_view text);

}  // namespace hotkv
