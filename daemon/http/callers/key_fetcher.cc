#include "daemon/http/callers/key_fetcher.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <fmt/format.h>

#include <cerrno>
#include <chrono>
#include <cstdio>

#include "daemon/rules/keys.h"
#include "limiter/base/status_macros.h"
#include "storage/file.h"

namespace hotkv::http {
namespace {

constexpr size_t kMaxKeySetBytes = size_t{1} << 20;
constexpr int64_t kKeysMinuteUs = 60'000'000;

size_t AppendToKeySet(char* bytes, size_t /*one*/, size_t size, void* target) {
  std::string& text = *static_cast<std::string*>(target);
  return text.append(bytes, size).size() <= kMaxKeySetBytes ? size : 0;
}

absl::Status SaveKeys(const std::string& path, std::string_view text) {
  if (path.empty() || ReadSmallFile(path).value_or("") == text) return absl::OkStatus();
  const std::string draft = path + ".new";
  ASSIGN_OR_RETURN(const File file, File::Open(draft, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(file.Write(text));
  RETURN_IF_ERROR(file.Sync());
  return std::rename(draft.c_str(), path.c_str()) == 0 ? absl::OkStatus() : FileError(errno, "write", path);
}

}  // namespace

KeyFetcher::KeyFetcher(const DeclaredJwt& jwt, const std::string& directory) : url_(jwt.keys), ca_file_(jwt.ca_file) {
  [[maybe_unused]] static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (directory.empty()) return;
  rules::KeyRoom room;
  saved_path_ =
      fmt::format("{}/jwks-{}.json", directory, rules::DigestKey(url_, room).substr(rules::kDigestMark.size(), 16));
  keys_ = tokens::KeySet::Read(jwt.source, ReadSmallFile(saved_path_).value_or("")).value_or(nullptr);
}

void KeyFetcher::Upkeep(int64_t now_us) {
  if (!fetching()) {
    if (now_us < next_fetch_us_) return;
    began_us_ = now_us;
    fetch_ = std::async(std::launch::async, &KeyFetcher::Fetch, this, keys_);
  }
  if (fetch_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return;
  const absl::StatusOr<Keys> fetched = fetch_.get();
  failure_ = std::string(fetched.status().message());
  if (fetched.ok()) {
    keys_ = *fetched;
    next_fetch_us_ = now_us + (5 * kKeysMinuteUs);
    return;
  }
  next_fetch_us_ = now_us + (keys_ ? kKeysMinuteUs : kKeysMinuteUs / 12);
  log_.Log(Severity::kWarning, fmt::format("cannot fetch the keys at {}: {}", url_, failure_), now_us);
}

void KeyFetcher::NoteUnknownKey(int64_t now_us) {
  if (fetching() || now_us < next_for_unknown_key_us_) return;
  next_for_unknown_key_us_ = now_us + kKeysMinuteUs;
  next_fetch_us_ = now_us;
  Upkeep(now_us);
}

absl::StatusOr<KeyFetcher::Keys> KeyFetcher::Fetch(Keys known) const {
  ASSIGN_OR_RETURN(std::string text, Download());
  // The tokens that these have verified stay verified.
  const bool is_known = known && known->text() == text;
  const absl::StatusOr<Keys> keys =
      is_known ? std::move(known) : tokens::KeySet::Read(DeclaredJwt::Source::kUrl, std::move(text));
  if (!keys.ok()) return absl::UnavailableError("the answer " + std::string(keys.status().message()));
  if (const absl::Status saved = SaveKeys(saved_path_, (*keys)->text()); !saved.ok())
    Log(Severity::kWarning, "a restart will have to fetch its keys anew: " + std::string(saved.message()));
  return *keys;
}

absl::StatusOr<std::string> KeyFetcher::Download() const {
  std::string text;
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi(curl_multi_init(), curl_multi_cleanup);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&easy](CURLoption option, auto value) { curl_easy_setopt(easy.get(), option, value); };
  set(CURLOPT_URL, url_.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_REDIR_PROTOCOLS_STR, "https");
  set(CURLOPT_MAXREDIRS, 3L);
  set(CURLOPT_TIMEOUT, 10L);
  set(CURLOPT_USERAGENT, "hotkvd/" HOTKV_VERSION);
  set(CURLOPT_WRITEFUNCTION, AppendToKeySet);
  set(CURLOPT_WRITEDATA, &text);
  set(CURLOPT_ERRORBUFFER, error.data());
  // With the last, a stop does not wait for a name server.
  for (const CURLoption option : {CURLOPT_FOLLOWLOCATION, CURLOPT_FAILONERROR, CURLOPT_NOSIGNAL, CURLOPT_QUICK_EXIT})
    set(option, 1L);
  if (!ca_file_.empty()) {
    set(CURLOPT_CAINFO, ca_file_.c_str());
    // libcurl would trust the system's folder of authorities too.
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }

  // curl_easy_perform could be cancelled only once a second.
  curl_multi_add_handle(multi.get(), easy.get());
  int running = 1;
  while (curl_multi_perform(multi.get(), &running) == CURLM_OK && running > 0 && !cancelled_)
    curl_multi_poll(multi.get(), nullptr, 0, 10, nullptr);
  const CURLMsg* end = curl_multi_info_read(multi.get(), &running);
  const CURLcode result = end != nullptr ? end->data.result : CURLE_ABORTED_BY_CALLBACK;
  curl_multi_remove_handle(multi.get(), easy.get());
  if (result == CURLE_OK) return text;
  if (text.size() > kMaxKeySetBytes) return absl::UnavailableError("the answer has more than 1 MiB");
  return absl::UnavailableError(error.front() != '\0' ? error.data() : curl_easy_strerror(result));
}

}  // namespace hotkv::http
