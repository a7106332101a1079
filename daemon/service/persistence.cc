#include "daemon/service/persistence.h"

#include <utility>

namespace hotkv {

Persistence::Persistence(Clock& clock, StorageThread::Opener open, std::function<void()> wake,
                         const WriteBehindOptions& options)
    : clock_(clock), options_(options) {
  thread_.emplace(std::move(open), [this, wake = std::move(wake)] {
    has_news_ = true;
    wake();
  });
}

std::optional<absl::Status> Persistence::TakeLoadResult() {
  if (loaded()) return std::nullopt;
  std::optional<absl::StatusOr<Recovered>> result = thread_->TakeNews().loaded;
  if (!result) return std::nullopt;
  if (result->ok()) {
    Recovered& recovered = **result;
    clock_.ContinueFrom(recovered.manifest.clock);
    last_save_ = clock_.Read();
    registry_ = std::move(recovered.registry);
    write_behind_.emplace(*registry_, recovered.manifest, last_save_, options_);
  }
  return result->status();
}

void Persistence::Pump(Now now) {
  write_behind_->Collect(now);
  if (has_news_.load(std::memory_order_relaxed)) ReadNews(now);
  // Those who wait do so until the round's end, so that one sync serves all the clients of the round.
  SubmitIfDue(now, /*hurry=*/false);
}

uint64_t Persistence::Upkeep(Now now) {
  const bool sweeping = sweeper_.Step(*registry_, TurnAt(now));
  write_behind_->Collect(now);
  if (has_news_) ReadNews(now);
  const bool folding = write_behind_->StepFold(now);
  // A sync for the first few would keep the rest waiting through it, so the loop first looks for more, without
  // sleeping.
  constexpr int kMostRoundsToGather = 4;
  const bool awaited = !submitted_us_ && wanted_ticket_ >= write_behind_->open_ticket() && !write_behind_->behind();
  const bool gathering = std::exchange(more_may_join_, false) && awaited && rounds_gathered_ < kMostRoundsToGather;
  rounds_gathered_ = gathering ? rounds_gathered_ + 1 : 0;
  SubmitIfDue(now, /*hurry=*/awaited && !gathering);
  ReviewHealth(now);

  constexpr uint64_t kBatchCheckMs = 5;
  constexpr uint64_t kIdleMs = 250;
  if (sweeping || folding || gathering) return 0;
  // The storage thread wakes the loop when a batch that is out has been saved.
  return !submitted_us_ && (!write_behind_->changes().empty() || write_behind_->backlog_bytes() > 0) ? kBatchCheckMs
                                                                                                     : kIdleMs;
}

void Persistence::ReadNews(Now now) {
  has_news_ = false;
  const StorageThread::News news = thread_->TakeNews();
  write_failures_ += news.failures;
  if (news.failures > 0) failure_ = news.failure;
  if (!news.saved) return;
  failure_ = absl::OkStatus();
  submitted_us_.reset();
  last_save_ = now;
  more_may_join_ = true;
  write_behind_->OnSaved();
  for (SaveWatcher* watcher : std::exchange(watchers_, {})) watcher->OnBatchSaved();
}

void Persistence::SubmitIfDue(Now now, bool hurry) {
  if (submitted_us_) return;
  if (std::optional<Batch> batch = write_behind_->NextBatch(now, hurry)) {
    submitted_us_ = now.steady_us;
    thread_->Submit(*std::move(batch));
  }
}

void Persistence::ReviewHealth(Now now) {
  const bool was_healthy = trouble_.empty();
  if (!failure_.ok()) {
    trouble_ = std::string(failure_.message());
  } else if (submitted_us_ && now.steady_us - *submitted_us_ >= kStallUs) {
    trouble_ = "a write to the disk has stalled";
  } else if (write_behind_->behind()) {
    trouble_ = "the disk fell behind, and everything is being saved anew";
  } else {
    trouble_.clear();
  }
  if (was_healthy == trouble_.empty()) return;
  if (was_healthy) {
    trouble_log_.Log(Severity::kError, "the store cannot be written; state is kept in memory until it can: " + trouble_,
                     now.steady_us);
  } else {
    recovery_log_.Log(Severity::kInfo, "the store is being written again", now.steady_us);
  }
}

}  // namespace hotkv
