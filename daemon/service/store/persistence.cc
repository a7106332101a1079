#include "daemon/service/store/persistence.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/commands/policy_words.h"
#include "daemon/service/logs/audit_trail.h"

namespace hotkv {
namespace {

constexpr uint64_t kIdleSleepMs = 250;

}  // namespace

void Persistence::StartLoading(StorageThread::Opener open, size_t max_memory) {
  const auto notify = [this] {
    has_events_ = true;
    wake_();
  };
  loading_began_ = clock_.ReadSystem();
  thread_.emplace(std::move(open), notify, StartOptions{.wall_us = loading_began_.wall_us, .max_memory = max_memory},
                  std::chrono::microseconds(options_.quiet_interval_us));
  cold_readers_.emplace(*thread_, wake_);
}

std::optional<absl::Status> Persistence::TakeLoadResult() {
  if (state_ != State::kLoading) return std::nullopt;
  std::optional<absl::StatusOr<Recovered>> result = thread_->TakeEvents().loaded;
  if (!result) return std::nullopt;
  if (!result->ok()) return result->status();
  Recovered& recovered = **result;
  // Keys were freed as of the moment that loading began, so steady time must not start before it.
  clock_.ContinueFrom(recovered.manifest.clock, loading_began_);
  last_save_ = clock_.Read();
  registry_ = std::move(recovered.registry);
  write_behind_.emplace(*registry_, recovered.manifest, last_save_, options_);
  events_.Start(std::move(recovered.events));
  write_behind_->RecordEvents(events_);
  cold_keys_.emplace(*registry_, *write_behind_);
  state_ = State::kServing;
  waiters_.WakeReady();
  return absl::OkStatus();
}

void Persistence::Close() {
  state_ = State::kClosed;
  rescue_.reset();
  cold_readers_.reset();
  thread_.reset();
}

void Persistence::Pump(Now now) {
  if (state_ != State::kServing) return;
  if (cold_keys_->in_use()) StepColdKeys(now);
  write_behind_->Collect(now);
  if (has_events_.load(std::memory_order_relaxed)) ReadEvents(now);
  // Those who wait do so until the round's end, so that one sync serves all the clients of the round.
  SubmitIfDue(now, /*hurry=*/false);
  ReviewCongestion();
}

uint64_t Persistence::Upkeep(Now now) {
  const uint64_t sleep_ms = state_ == State::kServing ? Serve(now) : kIdleSleepMs;
  const int64_t now_us = clock_.BootTimeUs(now);
  return std::min({sleep_ms, waiters_.WakeOverdue(now_us), cold_waiters_.WakeOverdue(now_us)});
}

bool Persistence::NeedsUpkeep() const {
  if (!waiters_.empty() || !cold_waiters_.empty()) return true;
  if (state_ != State::kServing || !write_behind_->has_open_changes()) return false;
  return storage_rested_ || (!write_behind_->has_batch_out() && write_behind_->DueAtUs() < next_upkeep_us_);
}

uint64_t Persistence::Serve(Now now) {
  WriteBehind& writer = *write_behind_;
  const bool sweeping = sweeper_.Step(*registry_, OperationAt(now));
  DropAbandoned(now);
  events_.Advance(now);
  events_.Trim(now);
  writer.Collect(now);
  if (has_events_) ReadEvents(now);
  const bool folding = writer.StepFold(now);
  const GroupCommit::Step commit =
      group_commit_.EndRound(writer.open_ticket(), /*can_commit=*/!writer.has_batch_out() && !writer.behind());
  SubmitIfDue(now, /*hurry=*/commit == GroupCommit::Step::kCommit || (writer.has_open_changes() && storage_rested_));
  health_.Review(writer.behind(), now.steady_us);
  ReviewCongestion();
  cold_readers_->Dispatch();
  if (!event_reads_.empty()) StepEventReads();

  // Last, since it may have been waiting for the batch that has just gone out.
  int64_t sleep_us = StepColdKeys(now);
  const bool rescuing = rescue_ && StepRescue();
  if (rescuing || sweeping || folding || commit == GroupCommit::Step::kGather) sleep_us = 0;
  // The storage thread wakes the loop when it has saved a batch, and again when a quiet one is due.
  if (writer.has_open_changes() && !writer.has_batch_out()) {
    sleep_us = std::min(sleep_us, storage_rested_ ? 0 : std::max<int64_t>(0, writer.DueAtUs() - now.steady_us));
  }
  sleep_us = std::min(sleep_us, int64_t{kIdleSleepMs} * 1000);
  next_upkeep_us_ = now.steady_us + sleep_us;
  return DivideRoundingUp<uint64_t>(static_cast<uint64_t>(sleep_us), 1000);
}

void Persistence::DropAbandoned(Now now) {
  for (const LimiterId id : sweeper_.TakeAbandoned()) {
    Limiter* limiter = registry_->FindById(id);
    if (limiter == nullptr || !limiter->IsAbandoned()) continue;
    WriteToAuditTrail({.user = "(hotkvd)", .address = "idle"},
                      {.action = "DROP", .name = limiter->name(), .before = AuditText(*limiter)});
    registry_->Drop(*limiter, OperationAt(now));
  }
}

int64_t Persistence::StepColdKeys(Now now) {
  bool may_be_ready = cold_keys_->holds_back_new_keys();
  const auto start_read = [this](std::shared_ptr<ColdRead> read) { cold_readers_->Submit(std::move(read)); };
  const auto on_read = [&](const ColdRead& read) {
    may_be_ready = true;
    CountColdRead(read, now);
  };
  const int64_t due_in_us = cold_keys_->Step(now, {health_.disk_works(), start_read, on_read});
  if (cold_keys_->disk_full() && now.steady_us >= next_disk_warning_us_) {
    constexpr int64_t kReminderUs = 600'000'000;
    next_disk_warning_us_ = now.steady_us + kReminderUs;
    Log(Severity::kWarning, "max_disk is reached, so new keys get OOM once max_memory is reached too");
  }
  if (may_be_ready) cold_waiters_.WakeReady();
  return due_in_us;
}

std::shared_ptr<const EventRead> Persistence::SearchEvents(EventQuery query) {
  const Now now = clock_.Read();
  events_.Advance(now);
  events_.Trim(now);
  const auto read = std::make_shared<EventRead>();
  read->query = std::move(query);
  read->expects_events = events_.index().epoch != 0;
  const Ticket ticket = write_behind_->events_ticket();
  if (ticket == write_behind_->open_ticket()) SaveSoon();
  event_reads_.push_back({read, ticket});
  return read;
}

void Persistence::StepEventReads() {
  // Nobody waits any more for one that only this list holds.
  const auto is_over = [](const PendingRead& of) { return of.read->done || of.read.use_count() == 1; };
  if (std::erase_if(event_reads_, is_over) > 0) cold_waiters_.WakeReady();
  for (auto& [read, after] : event_reads_) {
    if (!after || (saved_ticket() < *after && health_.disk_works())) continue;
    after.reset();
    cold_readers_->Submit(read);
  }
}

void Persistence::CountColdRead(const ColdRead& read, Now now) {
  if (const size_t keys = read.row_keys.size(); keys > 0) {
    cold_stats_.reads += keys;
    cold_stats_.read_latency.Add(read.took.count() * static_cast<int64_t>(keys), keys);
  }
  const absl::Status failure = read.FirstFailure();
  if (failure.ok()) return;
  ++cold_stats_.read_failures;
  if (absl::IsDataLoss(failure)) return health_.OnColdDamage(failure);
  cold_log_.Log(Severity::kError,
                "cold keys cannot be read, and requests for them get errors: " + std::string(failure.message()),
                clock_.BootTimeUs(now));
}

absl::Status Persistence::CheckRescue(bool moves) const {
  if (health_.rescuing()) return absl::FailedPreconditionError("a rescue is under way");
  if (health_.lost()) return absl::OkStatus();
  // Damage among cold keys may be known only to hotkv-admin, or from before a restart.
  if (!loaded() || cold_keys_->rows().count() == 0) {
    return absl::FailedPreconditionError("there is nothing to rescue: hotkvd has not found its store damaged or gone");
  }
  if (!moves) return absl::OkStatus();
  return absl::FailedPreconditionError("the store is still being saved, so it stays where it is: name no directory");
}

void Persistence::Rescue(StorageThread::Opener open, ColdCopier::OnDamage on_damage) {
  rescue_ = std::make_unique<ColdRescue>(std::move(open), *registry_, *cold_keys_, on_damage, wake_);
  health_.OnRescueBegan();
  wake_();
}

bool Persistence::StepRescue() {
  const bool has_asked = rescue_->Step();
  if (rescue_->phase() != ColdRescue::Phase::kFailed) return has_asked || CanReplaceStore();
  Log(Severity::kError, "the rescue has failed, and has changed nothing: " + std::string(rescue_->failure().message()));
  rescue_.reset();
  health_.OnRescueFailed();
  return true;
}

void Persistence::ReplaceStore(Now now) {
  const int64_t before = cold_keys_->rows().count();
  thread_->Replace(rescue_->opener());
  write_behind_->StartOver(now, std::exchange(rescue_, nullptr)->Finish());
  health_.OnStoreReplaced();
  health_.Review(write_behind_->behind(), now.steady_us);
  wake_();
  if (const int64_t kept = cold_keys_->rows().count(); before > 0) {
    Log(Severity::kWarning, fmt::format("the rescue keeps {} cold keys, and gives up {} that cannot be read", kept,
                                        std::max<int64_t>(0, before - kept)));
  }
}

bool Persistence::CanReplaceStore() const {
  return rescue_ && rescue_->phase() == ColdRescue::Phase::kReady &&
         (!write_behind_->has_batch_out() || health_.lost());
}

void Persistence::ReadEvents(Now now) {
  has_events_ = false;
  const StorageThread::Events events = thread_->TakeEvents();
  if (events.failures > 0) health_.OnFailures(events.failure, events.failures);
  if (events.rested) storage_rested_ = true;
  for (const Store::Findings& found : events.findings) {
    if (!found.cold_damage.ok()) health_.OnColdDamage(found.cold_damage);
    for (const std::string& table : found.mended) {
      Log(Severity::kWarning, table + " was damaged, and is mended from its spare. No key is lost, but check the disk");
    }
  }
  if (!events.saved) return;
  health_.OnWorking();
  last_save_ = now;
  group_commit_.OnSaved();
  write_behind_->OnSaved();
  waiters_.WakeReady();
}

void Persistence::SubmitIfDue(Now now, bool hurry) {
  if (CanReplaceStore()) ReplaceStore(now);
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
  if (!congested) waiters_.WakeReady();
}

}  // namespace hotkv
