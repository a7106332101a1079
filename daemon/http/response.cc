#include "daemon/http/response.h"

#include <absl/time/time.h>

#include <array>
#include <utility>

namespace hotkv::http {
namespace {

// A gate may deny with any status, and the phrase is optional.
std::string_view ReasonFor(int status) {
  static constexpr auto kReasons = std::to_array<std::pair<int, std::string_view>>({
      {200, "OK"},
      {429, "Too Many Requests"},
      {400, "Bad Request"},
      {401, "Unauthorized"},
      {403, "Forbidden"},
      {404, "Not Found"},
      {405, "Method Not Allowed"},
      {408, "Request Timeout"},
      {409, "Conflict"},
      {413, "Content Too Large"},
      {431, "Request Header Fields Too Large"},
      {501, "Not Implemented"},
      {503, "Service Unavailable"},
      {504, "Gateway Timeout"},
  });
  for (const auto& [known, reason] : kReasons) {
    if (known == status) return reason;
  }
  return {};
}

}  // namespace

std::string_view DateLine::At(int64_t wall_us) {
  if (const int64_t second = wall_us / 1'000'000; second != second_ || line_.empty()) {
    second_ = second;
    line_ = absl::FormatTime("Date: %a, %d %b %Y %H:%M:%S GMT\r\n", absl::FromUnixSeconds(second), absl::UTCTimeZone());
  }
  return line_;
}

void Response::Start(int status) {
  Write("HTTP/1.1 ", status, " ", ReasonFor(status), "\r\n", framing_.date_line);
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
