// Names and keys are arbitrary bytes. These make text of them, and no two names ever come out alike.
#pragma once

#include <string>
#include <string_view>

namespace hotkv::http {

// UTF-8 stays as it is. Control characters and stray bytes become \xNN, and a backslash is doubled.
std::string Readable(std::string_view bytes);

// Safe in a URL, and between the quotes of a header's string.
std::string PercentEncoded(std::string_view bytes);

// A plus is a blank, and a percent sign without two hex digits stands for itself.
std::string QueryDecoded(std::string_view text);

}  // namespace hotkv::http
