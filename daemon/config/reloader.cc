#include "daemon/config/reloader.h"

#include <chrono>
#include <utility>

#include "daemon/config/config_file.h"
#include "daemon/config/envoy_files.h"

namespace hotkv {

Reloader::Reloader(CommandLine line, const Config& running, std::function<void()> wake)
    : line_(std::move(line)), wake_(std::move(wake)) {
  KeepBase(running);
  watch_.Watch(running);
  thread_ = std::thread([this] { Run(); });
}

Reloader::~Reloader() {
  {
    const std::lock_guard lock(mutex_);
    ends_ = true;
  }
  has_work_.notify_one();
  thread_.join();
}

void Reloader::Request() {
  const std::lock_guard lock(mutex_);
  is_requested_ = true;
  has_work_.notify_one();
}

std::optional<absl::StatusOr<Config>> Reloader::TakeResult() {
  if (!has_result_) return std::nullopt;
  const std::lock_guard lock(mutex_);
  has_result_ = false;
  return std::exchange(result_, std::nullopt);
}

void Reloader::Discard(Config config) {
  const std::lock_guard lock(mutex_);
  discarded_.push_back(std::move(config));
}

void Reloader::KeepBase(const Config& config) {
  if (config.envoy.domains) base_ = WithoutEnvoyFiles(config);
}

void Reloader::Run() {
  while (true) {
    std::vector<Config> discarded;
    std::unique_lock lock(mutex_);
    has_work_.wait_for(lock, std::chrono::seconds(1), [this] { return ends_ || is_requested_; });
    if (ends_) return;
    const bool is_requested = std::exchange(is_requested_, false);
    discarded.swap(discarded_);
    lock.unlock();
    discarded.clear();
    std::optional<absl::StatusOr<Config>> result = Load(is_requested);
    if (!result) continue;
    lock.lock();
    result_.swap(result);
    has_result_ = true;
    lock.unlock();
    wake_();
  }
}

std::optional<absl::StatusOr<Config>> Reloader::Load(bool is_requested) try {
  if (!is_requested && !watch_.HasChanged()) return std::nullopt;
  if (line_.config_file.empty()) return absl::FailedPreconditionError("hotkvd was started without --config");
  if (watch_.MarkRead() || is_requested) base_.reset();
  absl::StatusOr<Config> config = base_ ? WithEnvoyFiles(*base_) : LoadConfig(line_);
  if (!watch_.ConfirmRead() && !is_requested) return std::nullopt;
  if (!config.ok()) return config;
  watch_.Watch(*config);
  if (!base_) KeepBase(*config);
  return config;
} catch (const std::exception& error) {
  return absl::InternalError(error.what());
}

}  // namespace hotkv
