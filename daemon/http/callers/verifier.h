#pragma once

#include <array>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "daemon/http/callers/key_fetcher.h"
#include "daemon/http/callers/token_cache.h"
#include "limiter/base/mutex.h"

namespace hotkv::http {

// A request's wait for its token. The request owns it, and only the verifier's Upkeep completes it.
struct Verification {
  std::function<void()> wake;
  TokenCache::Shared token{};
};

// Verifies a gate's tokens on a thread of its own, and remembers them. Times are those of Clock::BootTimeUs.
class Verifier {
 public:
  // The fetcher is null unless the keys come from a URL. The thread calls `wake_loop` when it needs Upkeep.
  Verifier(DeclaredJwt jwt, std::shared_ptr<KeyFetcher> fetcher, std::function<void()> wake_loop);
  ~Verifier();

  // Null if it has to be verified.
  TokenCache::Shared Find(std::string_view text) {
    TokenCache::Shared token = good_.Find(text);
    return token ? token : bad_.Find(text);
  }
  // False if too many are waiting. An address whose last token was bad waits for all the others.
  [[nodiscard]] bool Start(std::string_view text, const IpAddress& sender, std::weak_ptr<Verification> verification);
  void Upkeep(int64_t now_us);

  const DeclaredJwt& jwt() const { return jwt_; }
  const std::shared_ptr<KeyFetcher>& fetcher() const { return fetcher_; }

 private:
  struct Task {
    std::string text;
    size_t sender;
    std::weak_ptr<Verification> verification;
    KeyFetcher::Keys keys{};
    TokenCache::Shared token{};
  };

  bool Queue(Task task);
  void Conclude(Task task, int64_t now_us);
  void Work();

  const DeclaredJwt jwt_;
  const std::shared_ptr<KeyFetcher> fetcher_;
  const std::function<void()> wake_loop_;
  KeyFetcher::Keys keys_;
  // Apart, so that a flood of bad tokens drives out no good one.
  TokenCache good_{size_t{64} << 20};
  TokenCache bad_{size_t{4} << 20};
  // By the hashes of addresses.
  std::vector<bool> suspects_ = std::vector<bool>(size_t{1} << 16);
  std::vector<Task> awaiting_keys_;

  Mutex mutex_;
  std::condition_variable has_work_;
  // The second is for suspects.
  std::array<std::deque<Task>, 2> queues_ ABSL_GUARDED_BY(mutex_);
  std::vector<Task> done_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_{[this] { Work(); }};
};

}  // namespace hotkv::http
