#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <string>

#include "daemon/service/logs/log.h"
#include "daemon/tokens/key_set.h"

namespace hotkv::http {

// Keeps a provider's keys up to date. Each fetch has a thread of its own. Times are those of Clock::BootTimeUs.
class KeyFetcher {
 public:
  using Keys = std::shared_ptr<const tokens::KeySet>;

  // It starts with the keys that it last saved in the directory, unless that is empty.
  KeyFetcher(const DeclaredJwt& jwt, const std::string& directory);
  ~KeyFetcher() { cancelled_ = true; }

  void Upkeep(int64_t now_us);
  // A token names a key that is not among these.
  void NoteUnknownKey(int64_t now_us);

  // The last good ones. Null if there have been none.
  const Keys& keys() const { return keys_; }
  bool fetching() const { return fetch_.valid(); }
  // A fetch has just begun, so it is worth waiting for.
  bool IsAboutToAnswer(int64_t now_us) const { return fetching() && now_us - began_us_ < 2'000'000; }
  // Why the last fetch has failed. Empty if it has not.
  const std::string& failure() const { return failure_; }

 private:
  // For the fetch's thread.
  absl::StatusOr<Keys> Fetch(Keys known) const;
  absl::StatusOr<std::string> Download() const;

  const std::string url_;
  const std::string ca_file_;
  std::string saved_path_;
  Keys keys_;
  std::string failure_;
  ThrottledLog log_;
  int64_t began_us_ = 0;
  int64_t next_fetch_us_ = 0;
  int64_t next_for_unknown_key_us_ = 0;
  std::atomic<bool> cancelled_ = false;
  // Last, since it waits for its thread.
  std::future<absl::StatusOr<Keys>> fetch_;
};

}  // namespace hotkv::http
