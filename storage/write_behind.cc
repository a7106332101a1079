#include "storage/write_behind.h"

#include <algorithm>
#include <string>
#include <utility>

#include "storage/event_rows.h"

namespace hotkv {

WriteBehind::WriteBehind(Registry& registry, const Manifest& manifest, Now now, const WriteBehindOptions& options)
    : registry_(registry),
      options_(options),
      manifest_(manifest),
      position_(manifest.journal_end),
      last_seal_us_(now.steady_us - options.clock_interval_us),
      saved_{.generation = manifest.generation},
      folded_at_us_(now.steady_us) {
  Fold::DiscardUnfinished(manifest_, open_);
}

void WriteBehind::RecordEvents(EventLog& events) {
  changes_.set_events(&events);
  sealed_events_ = events.index();
}

void WriteBehind::Collect(Now now) {
  if (!oldest_open_change_us_ && !changes_.empty()) oldest_open_change_us_ = now.steady_us;
  if (changes_.segment().size() < options_.segment_bytes) return;
  CutSegment();
  if (open_.bytes() > options_.max_backlog_bytes) Overflow(now);
}

bool WriteBehind::StepFold(Now now) {
  if (!fold_) {
    if (!IsFoldDue(now)) return false;
    CutSegment();
    fold_.emplace(manifest_, position_);
    walk_ = Walk();
  }
  for (size_t slice_bytes = 0; HasRoomForPages();) {
    if (slice_bytes >= options_.fold_slice_bytes) return true;
    const Limiter* limiter = walk_.Current(registry_);
    if (limiter == nullptr) {
      FinishFold(now);
      break;
    }
    const Fold::Page page = fold_->AddPage(*limiter, walk_.hash(), position_ + changes_.segment().size(), open_);
    walk_.MovePast(page.last_hash);
    constexpr size_t kRowCostBytes = 256;  // A row takes time to write, however empty it is.
    slice_bytes += page.bytes + kRowCostBytes;
    open_page_bytes_ += page.bytes + kRowCostBytes;
  }
  return false;
}

std::optional<Batch> WriteBehind::NextBatch(Now now, bool hurry) {
  if (out_) return std::nullopt;
  if (!before_gap_) {
    const bool due = hurry || !HasRoomForPages() || congested() || open_.reclaim() || now.steady_us >= DueAtUs();
    if (!due) return std::nullopt;
  }
  Sealed sealed = before_gap_ ? *std::exchange(before_gap_, std::nullopt) : Seal(now);
  out_ = sealed.progress;
  return std::move(sealed.batch);
}

int64_t WriteBehind::DueAtUs() const {
  if (!has_open_changes()) return last_seal_us_ + options_.clock_interval_us;
  if (cold_rows_.open_count() >= ColdRows::kRowsPerBatch) return last_seal_us_;
  const bool is_quiet =
      changes_.segment().size() + open_.bytes() < options_.quiet_bytes && cold_rows_.open_count() < 256;
  return last_seal_us_ + (is_quiet ? options_.quiet_interval_us : options_.interval_us);
}

void WriteBehind::OnSaved() {
  HOTKV_ASSERT(out_ && out_->ticket >= saved_.ticket);
  saved_ = std::exchange(out_, std::nullopt).value();
  if (phase_ != Phase::kOverflowed || before_gap_) return;
  changes_.ClearSegment();
  position_ = manifest_.journal_end;
  Fold::DiscardUnfinished(manifest_, open_);
  phase_ = Phase::kCatchingUp;
}

void WriteBehind::StartOver(Now now, ColdRows::Copy cold) {
  manifest_ = {
      .seed = manifest_.seed, .generation = manifest_.generation, .journal_begin = position_, .journal_end = position_};
  oldest_open_change_us_ = now.steady_us - OldestUnsavedAgeUs(now);
  open_ = Batch();
  open_page_bytes_ = 0;
  before_gap_.reset();
  out_.reset();
  fold_.reset();
  cold_rows_.StartOver(std::move(cold));
  changes_.Clear();
  if (changes_.events() != nullptr) changes_.events()->ForgetTaken();
  for (Limiter* next = registry_.FindFrom(0); next != nullptr; next = registry_.FindFrom(next->id() + 1))
    next->LogAllButKeys({now, changes_});
  phase_ = Phase::kCatchingUp;
  store_is_new_ = true;
}

uint64_t WriteBehind::RequestFold() {
  wanted_generation_ = manifest_.generation + (fold_ ? 2 : 1);
  return wanted_generation_;
}

int64_t WriteBehind::OldestUnsavedAgeUs(Now now) const {
  int64_t oldest_us = oldest_open_change_us_.value_or(now.steady_us);
  if (before_gap_) oldest_us = before_gap_->progress.oldest_change_us.value_or(oldest_us);
  if (out_) oldest_us = out_->oldest_change_us.value_or(oldest_us);
  return now.steady_us - oldest_us;
}

size_t WriteBehind::backlog_bytes() const {
  return changes_.segment().size() + open_.bytes() + (before_gap_ ? before_gap_->progress.bytes : 0) +
         (out_ ? out_->bytes : 0);
}

bool WriteBehind::HasRoomForPages() const {
  return open_page_bytes_ < std::max(options_.fold_batch_bytes, open_.bytes() / 2);
}

void WriteBehind::CutSegment() {
  if (const std::string_view segment = changes_.segment(); !segment.empty() && phase_ != Phase::kOverflowed) {
    open_.Put(Family::kJournal, RowKey(position_), std::string(segment));
    position_ += segment.size();
  }
  changes_.ClearSegment();
}

WriteBehind::Sealed WriteBehind::Seal(Now now) {
  CutSegment();
  Progress progress = {.ticket = saved_.ticket, .generation = manifest_.generation};
  // While catching up, definitions, totals, cold rows, events and the journal's end wait for the fold: they would not
  // match the old keys.
  if (phase_ == Phase::kFollowing) {
    std::vector<LimiterId> tallies = changes_.TakeTallies();
    for (DefinitionChange& change : changes_.TakeDefinitions()) {
      if (change.kind == DefinitionChange::Kind::kDrop) tallies.push_back(change.id);
      PutDefinitionChange(open_, std::move(change));
    }
    PutTallies(open_, registry_, tallies);
    // A new policy or period changes when the cold keys run out.
    for (const LimiterId id : tallies) cold_rows_.TouchCounts(id);
    cold_rows_.Seal(open_ticket_, open_);
    if (has_open_events()) {
      PutEvents(open_, *changes_.events(), sealed_events_);
      events_ticket_ = open_ticket_;
    }
    manifest_.journal_end = position_;
    progress.ticket = open_ticket_++;
    progress.oldest_change_us = std::exchange(oldest_open_change_us_, std::nullopt);
  }
  manifest_.next_id = registry_.next_id();
  manifest_.clock = now;
  PutManifest(open_, manifest_);
  progress.bytes = open_.bytes();
  last_seal_us_ = now.steady_us;
  open_page_bytes_ = 0;
  return {.batch = std::exchange(open_, Batch()), .progress = progress};
}

void WriteBehind::Overflow(Now now) {
  before_gap_ = Seal(now);
  fold_.reset();
  phase_ = Phase::kOverflowed;
  ++overflows_;
}

bool WriteBehind::IsFoldDue(Now now) {
  if (phase_ != Phase::kFollowing) return phase_ == Phase::kCatchingUp;
  if (manifest_.generation < wanted_generation_) return true;
  const uint64_t journalled = position_ - manifest_.journal_begin;
  if (journalled >= std::max<uint64_t>(options_.fold_journal_bytes, manifest_.page_bytes)) return true;

  const auto memory_bytes = static_cast<int64_t>(registry_.memory().bytes());
  const int64_t age_us = options_.fold_age_us + (memory_bytes * options_.fold_age_us_per_byte);
  if (now.steady_us - fold_considered_at_us_ < age_us) return false;
  fold_considered_at_us_ = now.steady_us;
  const uint64_t gone = manifest_.key_count - std::min<uint64_t>(manifest_.key_count, registry_.CountEntries());
  if (journalled == 0 && gone == 0) return false;
  return 4 * journalled > manifest_.page_bytes || 4 * gone > manifest_.key_count ||
         now.steady_us - folded_at_us_ >= 100 * age_us;
}

void WriteBehind::FinishFold(Now now) {
  std::exchange(fold_, std::nullopt).value().Finish(manifest_, open_);
  CutSegment();
  manifest_.journal_end = position_;
  folded_at_us_ = fold_considered_at_us_ = now.steady_us;
  if (std::exchange(store_is_new_, false)) open_.CompleteStore();
  if (std::exchange(phase_, Phase::kFollowing) == Phase::kCatchingUp) caught_up_ticket_ = open_ticket_;
}

}  // namespace hotkv
