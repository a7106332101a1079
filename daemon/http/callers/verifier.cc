#include "daemon/http/callers/verifier.h"

#include <absl/hash/hash.h>

#include <utility>

namespace hotkv::http {
namespace {

// In each of the two queues, and among those that wait for keys.
constexpr size_t kMaxWaitingTokens = 2048;

}  // namespace

Verifier::Verifier(DeclaredJwt jwt, std::shared_ptr<KeyFetcher> fetcher, std::function<void()> wake_loop)
    : jwt_(std::move(jwt)),
      fetcher_(std::move(fetcher)),
      wake_loop_(std::move(wake_loop)),
      keys_(fetcher_ ? fetcher_->keys() : tokens::KeySet::Read(jwt_.source, jwt_.keys).value()) {}

Verifier::~Verifier() {
  {
    const MutexLock<> lock(mutex_);
    stopping_ = true;
  }
  has_work_.notify_one();
  thread_.join();
  // After a reload, those who still wait ask the verifier that has taken this one's place.
  const auto wake_all = [](const auto& tasks) {
    for (const Task& task : tasks) {
      if (const std::shared_ptr<Verification> verification = task.verification.lock()) verification->wake();
    }
  };
  const MutexLock<> lock(mutex_);
  for (const std::deque<Task>& queue : queues_) wake_all(queue);
  wake_all(done_);
  wake_all(awaiting_keys_);
}

bool Verifier::Start(std::string_view text, const IpAddress& sender, std::weak_ptr<Verification> verification) {
  const IpAddress network = sender.is_v4() ? sender : sender.FirstBits(64);
  const size_t hash = absl::Hash<decltype(network.bytes)>()(network.bytes);
  return Queue({std::string(text), hash % suspects_.size(), std::move(verification)});
}

bool Verifier::Queue(Task task) {
  task.keys = keys_;
  const MutexLock<> lock(mutex_);
  std::deque<Task>& queue = queues_.at(suspects_[task.sender] ? 1 : 0);
  if (queue.size() >= kMaxWaitingTokens) return false;
  queue.push_back(std::move(task));
  has_work_.notify_one();
  return true;
}

void Verifier::Upkeep(int64_t now_us) {
  if (fetcher_) fetcher_->Upkeep(now_us);
  if (fetcher_ && fetcher_->keys() != keys_) {
    keys_ = fetcher_->keys();
    good_.Clear();
    bad_.Clear();
  }
  std::vector<Task> tasks;
  {
    const MutexLock<> lock(mutex_);
    tasks.swap(done_);
  }
  for (Task& task : tasks) Conclude(std::move(task), now_us);
  if (awaiting_keys_.empty() || fetcher_->IsAboutToAnswer(now_us)) return;
  for (Task& task : std::exchange(awaiting_keys_, {})) Conclude(std::move(task), now_us);
}

void Verifier::Conclude(Task task, int64_t now_us) {
  using enum tokens::Verdict;
  // If the queue is full, the request runs out of patience.
  if (task.keys != keys_) return static_cast<void>(Queue(std::move(task)));
  const tokens::Verdict verdict = task.token->verdict();
  const bool needs_keys = fetcher_ && (verdict == kUnknownKey || verdict == kNoKeys);
  if (needs_keys && keys_) fetcher_->NoteUnknownKey(now_us);
  if (needs_keys && fetcher_->IsAboutToAnswer(now_us) && awaiting_keys_.size() < kMaxWaitingTokens)
    return awaiting_keys_.push_back(std::move(task));
  suspects_[task.sender] = verdict > kNoClaim && verdict != kNoKeys;
  if (const std::shared_ptr<Verification> verification = task.verification.lock()) {
    verification->token = task.token;
    verification->wake();
  }
  if (!needs_keys) (verdict <= kNoClaim ? good_ : bad_).Add(std::move(task.text), std::move(task.token));
}

void Verifier::Work() {
  MutexLock<> lock(mutex_);
  while (!stopping_) {
    std::deque<Task>& queue = queues_.front().empty() ? queues_.back() : queues_.front();
    if (queue.empty()) {
      has_work_.wait(lock);
      continue;
    }
    Task task = std::move(queue.front());
    queue.pop_front();
    if (task.verification.expired()) continue;
    lock.unlock();
    task.token = std::make_shared<tokens::Token>(task.text, jwt_, task.keys.get());
    lock.lock();
    done_.push_back(std::move(task));
    if (done_.size() == 1) wake_loop_();
  }
}

}  // namespace hotkv::http
