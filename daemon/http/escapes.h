// Names and keys are arbitrary bytes. These make text of them, and no two names ever come out alike.
#pragma once

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <string>
#include <string_view>

namespace hotkv::http {

// UTF-8 stays as it is. Control characters and stray bytes become \xNN, and a backslash is doubled.
std::string Readable(std::string_view bytes);

// Safe in a URL, and between the quotes of a header's string.
inline std::string PercentEncoded(std::string_view bytes) {
  return boost::urls::encode(bytes, boost::urls::unreserved_chars + ':' + '/');
}

}  // namespace hotkv::http
