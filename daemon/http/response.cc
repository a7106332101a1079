#include "daemon/http/response.h"

#include <absl/time/time.h>

#include <boost/beast/http/status.hpp>

namespace hotkv::http {

std::string_view DateLine::At(int64_t wall_us) {
  if (const int64_t second = wall_us / 1'000'000; second != second_ || line_.empty()) {
    second_ = second;
    line_ = absl::FormatTime("Date: %a, %d %b %Y %H:%M:%S GMT\r\n", absl::FromUnixSeconds(second), absl::UTCTimeZone());
  }
  return line_;
}

void Response::Start(int status) {
  namespace beast = boost::beast::http;
  // A gate may deny with any status, and the phrase is optional.
  const beast::status known = beast::int_to_status(static_cast<unsigned>(status));
  Write("HTTP/1.1 ", status, " ", known == beast::status::unknown ? "" : beast::obsolete_reason(known), "\r\n",
        framing_.date_line);
  if (!framing_.keep_alive || framing_.http10) Header("Connection", framing_.keep_alive ? "keep-alive" : "close");
}

void Response::End() { Write("Content-Length: 0\r\n\r\n"); }

void Response::EndWith(std::string_view content_type, std::string_view body) {
  Write("Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n");
  Header("Content-Type", content_type);
  Write("Content-Length: ", std::ssize(body), "\r\n\r\n");
  if (!framing_.head_only) Append(body);
}

}  // namespace hotkv::http
