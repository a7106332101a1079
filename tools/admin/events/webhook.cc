#include "tools/admin/events/webhook.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/format.h>
#include <openssl/hmac.h>

#include <array>
#include <boost/url/parse.hpp>
#include <ctime>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "storage/file.h"

namespace hotkv::admin {
namespace {

absl::StatusOr<std::vector<std::string>> ReadSecrets(const std::string& path) {
  constexpr size_t kLeastBytes = 24;
  constexpr size_t kMostBytes = 64;
  constexpr std::string_view kAdvice = "Make one with: echo whsec_$(openssl rand -base64 32)";
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
  std::vector<std::string> secrets;
  size_t number = 0;
  for (const absl::string_view line :
       absl::StrSplit(std::string(WithoutByteOrderMark(text)), absl::ByAnyChar("\r\n"))) {
    const absl::string_view written = absl::StripAsciiWhitespace(line);
    if (written.empty()) continue;
    ++number;
    std::string& secret = secrets.emplace_back();
    if (absl::Base64Unescape(absl::StripPrefix(written, "whsec_"), &secret) && secret.size() >= kLeastBytes &&
        secret.size() <= kMostBytes) {
      continue;
    }
    return absl::InvalidArgumentError(fmt::format("{}: secret {} is not whsec_ and {} to {} bytes in base64. {}", path,
                                                  number, kLeastBytes, kMostBytes, kAdvice));
  }
  if (secrets.empty()) return absl::InvalidArgumentError(fmt::format("{} has no secret. {}", path, kAdvice));
  return secrets;
}

size_t DiscardBody(char* /*bytes*/, size_t size, size_t count, void* /*unused*/) { return size * count; }

}  // namespace

absl::StatusOr<Webhook> Webhook::Open(const std::string& url, const std::string& secret_file, int64_t timeout_s) {
  const auto parsed = boost::urls::parse_uri(url);
  const boost::urls::scheme scheme =
      parsed && !parsed->encoded_host().empty() ? parsed->scheme_id() : boost::urls::scheme::none;
  if (scheme != boost::urls::scheme::http && scheme != boost::urls::scheme::https)
    return absl::InvalidArgumentError("--post needs a URL such as https://example.com/hooks/hotkvd");
  Webhook webhook;
  ASSIGN_OR_RETURN(webhook.secrets_, ReadSecrets(secret_file));
  CURL* curl = webhook.curl_.get();
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout_s);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "hotkv-admin/" HOTKV_VERSION);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, DiscardBody);
  return webhook;
}

absl::Status Webhook::Post(std::string_view id, const std::string& body) {
  const std::time_t now = std::time(nullptr);
  curl_slist* headers = nullptr;
  for (const std::string& header : {fmt::format("webhook-id: {}", id), fmt::format("webhook-timestamp: {}", now),
                                    "webhook-signature:" + Sign(fmt::format("{}.{}.{}", id, now, body)),
                                    std::string("Content-Type: application/json")}) {
    headers = curl_slist_append(headers, header.c_str());
  }
  curl_easy_setopt(curl_.get(), CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(curl_.get(), CURLOPT_POSTFIELDS, body.c_str());
  const CURLcode failure = curl_easy_perform(curl_.get());
  curl_slist_free_all(headers);
  if (failure != CURLE_OK)
    return absl::AbortedError(fmt::format("no answer from the receiver: {}", curl_easy_strerror(failure)));
  int64_t status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status / 100 == 2) return absl::OkStatus();
  if (status == 410) return absl::CancelledError("the receiver has answered 410 Gone, so it wants no more events");
  return absl::AbortedError(fmt::format("the receiver has answered {}{}", status,
                                        status / 100 == 3 ? ", and a redirection is not followed" : ""));
}

int64_t Webhook::retry_after_s() const {
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RETRY_AFTER, &seconds);
  return seconds;
}

// Each signature has a blank before it.
std::string Webhook::Sign(const std::string& content) const {
  std::string signatures;
  for (const std::string& secret : secrets_) {
    std::array<unsigned char, 32> digest{};
    HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
         reinterpret_cast<const unsigned char*>(content.data()), content.size(), digest.data(), nullptr);
    signatures += " v1," + absl::Base64Escape({reinterpret_cast<const char*>(digest.data()), digest.size()});
  }
  return signatures;
}

}  // namespace hotkv::admin
