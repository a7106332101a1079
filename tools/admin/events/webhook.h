#pragma once

#include <absl/status/statusor.h>
#include <curl/curl.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace hotkv::admin {

// Posts messages to one receiver, signed as the Standard Webhooks specification says. No error shows the URL, which may
// hold a secret.
class Webhook {
 public:
  // The file has one secret on each line. A message is signed with all of them, so that one can replace another.
  static absl::StatusOr<Webhook> Open(const std::string& url, const std::string& secret_file, int64_t timeout_s);

  // One attempt. Cancelled if the receiver wants no more messages, and Aborted if another attempt may help.
  absl::Status Post(std::string_view id, const std::string& body);
  // What the receiver has asked for in its last answer, or 0.
  int64_t retry_after_s() const;

 private:
  std::string Sign(const std::string& content) const;

  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl_{curl_easy_init(), curl_easy_cleanup};
  std::vector<std::string> secrets_;
};

}  // namespace hotkv::admin
