#include "daemon/service/persistence.h"

#include <algorithm>
#include <utility>

namespace hotkv {
namespace {

constexpr uint64_t kIdleSleepMs = 250;

}  // namespace

void Persistence::StartLoading(StorageThread::Opener open, size_t max_memory) {
  const auto notify = [this] {
    has_events_ = true;
    wake_();
  };
  loading_began_wall_us_ = clock_.Read().wall_us;
  thread_.emplace(std::move(open), notify, StartOptions{.wall_us = loading_began_wall_us_, .max_memory = max_memory},
                  std::chrono::microseconds(options_.interval_us));
}

std::optional<absl::Status> Persistence::TakeLoadResult() {
  if (state_ != State::kLoading) return std::nullopt;
  std::optional<absl::StatusOr<Recovered>> result = thread_->TakeEvents().loaded;
  if (!result) return std::nullopt;
  if (!result->ok()) return result->status();
  Recovered& recovered = **result;
  // Keys were freed as of the moment that loading began, so steady time must not start before it.
  clock_.ContinueFrom(Resume(recovered.manifest.clock, loading_began_wall_us_));
  last_save_ = clock_.Read();
  registry_ = std::move(recovered.registry);
  write_behind_.emplace(*registry_, recovered.manifest, last_save_, options_);
  state_ = State::kServing;
  waiters_.WakeAll();
  return absl::OkStatus();
}

void Persistence::Close() {
  state_ = State::kClosed;
  thread_.reset();
}

void Persistence::Pump(Now now) {
  if (state_ != State::kServing) return;
  write_behind_->Collect(now);
  if (has_events_.load(std::memory_order_relaxed)) ReadEvents(now);
  // Those who wait do so until the round's end, so that one sync serves all the clients of the round.
  SubmitIfDue(now, /*hurry=*/false);
  ReviewCongestion();
}

uint64_t Persistence::Upkeep(Now now) {
  const uint64_t sleep_ms = state_ == State::kServing ? Serve(now) : kIdleSleepMs;
  return std::min(sleep_ms, waiters_.WakeOverdue(clock_.BootTimeUs(now)));
}

uint64_t Persistence::Serve(Now now) {
  WriteBehind& writer = *write_behind_;
  const bool sweeping = sweeper_.Step(*registry_, OperationAt(now));
  writer.Collect(now);
  if (has_events_) ReadEvents(now);
  const bool folding = writer.StepFold(now);
  const GroupCommit::Step commit =
      group_commit_.EndRound(writer.open_ticket(), /*can_commit=*/!writer.has_batch_out() && !writer.behind());
  const bool has_unsaved = !writer.changes().empty() || writer.backlog_bytes() > 0;
  SubmitIfDue(now, /*hurry=*/commit == GroupCommit::Step::kCommit || (has_unsaved && storage_rested_));
  health_.Review(writer.behind(), now.steady_us);
  ReviewCongestion();

  // The storage thread wakes the loop when it has saved a batch, and again when the next one is due.
  return sweeping || folding || commit == GroupCommit::Step::kGather ? 0 : kIdleSleepMs;
}

void Persistence::Rescue(StorageThread::Opener open, Now now) {
  thread_->Replace(std::move(open));
  write_behind_->StartOver(now);
  health_.OnWorking();
  health_.Review(write_behind_->behind(), now.steady_us);
}

void Persistence::ReadEvents(Now now) {
  has_events_ = false;
  const StorageThread::Events events = thread_->TakeEvents();
  if (events.failures > 0) health_.OnFailures(events.failure, events.failures);
  if (events.rested) storage_rested_ = true;
  if (!events.saved) return;
  health_.OnWorking();
  last_save_ = now;
  group_commit_.OnSaved();
  write_behind_->OnSaved();
  waiters_.WakeAll();
}

void Persistence::SubmitIfDue(Now now, bool hurry) {
  if (std::optional<Batch> batch = write_behind_->NextBatch(now, hurry)) {
    health_.OnWriteBegan(now.steady_us);
    storage_rested_ = false;
    thread_->Submit(*std::move(batch));
  }
}

void Persistence::ReviewCongestion() {
  const bool congested = write_behind_->congested() && health_.disk_works();
  if (std::exchange(congested_, congested) == congested) return;
  if (congested) ++slowdowns_;
  if (!congested) waiters_.WakeAll();
}

}  // namespace hotkv
