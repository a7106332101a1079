#include "daemon/service/answer_queue.h"

#include <algorithm>
#include <span>

namespace hotkv {

Obstacle AnswerQueue::WaitOrRefuse(Need need, Now now, int64_t patience_us) {
  if (waits_for_load()) {
    if (service_.stopping()) return Obstacle::kStopping;
    load_wait_ = link_.HasHungUp() ? LoadWait::kAbandoned : LoadWait::kNone;
  }
  if (load_wait_ == LoadWait::kAbandoned && need != Need::kNothing) return ObstacleOfStart(service_);

  const Obstacle obstacle = FindObstacle(service_, need);
  if (obstacle == Obstacle::kBacklog && !Postpone(now, patience_us)) return Obstacle::kNone;
  if (obstacle == ObstacleOfStart(service_)) {
    const int64_t loading_wait_us = service_.config.settings.loading_wait_ms * 1000;
    if (Postpone(now, std::min(patience_us, loading_wait_us))) load_wait_ = LoadWait::kWaiting;
  }
  return obstacle;
}

bool AnswerQueue::Postpone(Now now, int64_t patience_us) {
  waiting_since_us_ = ArrivalUs(now);
  const int64_t deadline_us = *waiting_since_us_ + patience_us;
  postponed_ = service_.clock.BootTimeUs(now) < deadline_us;
  if (postponed_) WakeBy(deadline_us);
  return postponed_;
}

void AnswerQueue::EndRead(Now now, bool input_left) {
  if (waiting_since_us_ && !postponed_) EndWait(input_left);
  service_.persistence.Pump(now);
}

void AnswerQueue::EndWait(bool input_left) {
  if (waits_for_load() && !service_.stopping()) load_wait_ = LoadWait::kNone;
  // What has piled up behind a request has waited too. Otherwise each read of a long pipeline would wait anew.
  const bool more_has_waited = !service_.loaded() && (input_left || link_.HasUnreadInput());
  if (!more_has_waited) waiting_since_us_.reset();
}

void AnswerQueue::Tick() {
  if (waits_for_load() && link_.HasHungUp()) Resume();
}

void AnswerQueue::Hold(size_t begin, int64_t deadline_us, std::string_view fallback,
                       std::function<void()> on_fallback) {
  const Ticket ticket = service_.persistence.SaveSoon();
  if (holding()) {
    Held& last = holds_.back();
    if (last.end == begin && last.ticket == ticket && last.fallback == fallback && !last.on_fallback && !on_fallback) {
      last.end = size();
      ++last.count;
      return;
    }
    // It could not leave before the answers in front of it anyway.
    deadline_us = std::max(deadline_us, last.deadline_us);
  }
  holds_.push_back({begin, size(), 1, ticket, deadline_us, std::string(fallback), std::move(on_fallback)});
  fallback_bytes_ += fallback.size();
}

std::string_view AnswerQueue::SendableBeforeHolds() {
  const int64_t now_us = service_.clock.BootTimeUs();
  const auto first_kept = std::ranges::find_if(holds_, [&](const Held& hold) { return !IsReleased(hold, now_us); });
  ForgetHolds(static_cast<size_t>(first_kept - holds_.begin()));
  GiveUpOverdue(now_us);
  if (!holding()) return buffer_.view();
  WakeBy(holds_.front().deadline_us);
  return buffer_.view().substr(0, holds_.front().begin);
}

bool AnswerQueue::IsReleased(const Held& hold, int64_t now_us) const {
  if (hold.count == 0) return hold.deadline_us <= now_us || service_.stopping();
  return hold.ticket <= service_.persistence.saved_ticket();
}

void AnswerQueue::GiveUpOverdue(int64_t now_us) {
  const std::span overdue(
      holds_.begin(), std::ranges::find_if(holds_, [now_us](const Held& hold) { return hold.deadline_us > now_us; }));
  if (overdue.empty()) return;
  const ByteBuffer old = std::move(buffer_);
  size_t copied = 0;
  for (const Held& hold : overdue) {
    buffer_.Append(old.view().substr(copied, hold.begin - copied));
    for (size_t i = 0; i < hold.count; ++i) buffer_.Append(hold.fallback);
    copied = hold.end;
    if (hold.count > 0) stats_.CountError("MISCONF", hold.count);
    if (hold.on_fallback) hold.on_fallback();
  }
  ForgetHolds(overdue.size());
  for (Held& hold : holds_) {
    hold.begin = hold.begin - copied + size();
    hold.end = hold.end - copied + size();
  }
  buffer_.Append(old.view().substr(copied));
}

void AnswerQueue::ForgetHolds(size_t count) {
  for (const Held& hold : std::span(holds_).first(count)) fallback_bytes_ -= hold.fallback.size();
  holds_.erase(holds_.begin(), holds_.begin() + static_cast<ptrdiff_t>(count));
}

void AnswerQueue::Sent(size_t bytes) {
  buffer_.DropFront(bytes);
  for (Held& hold : holds_) {
    hold.begin -= bytes;
    hold.end -= bytes;
  }
  // Enough for a usual pipeline, and little enough for ten thousand idle clients.
  constexpr size_t kKeptBytes = size_t{8} << 10;
  if (buffer_.empty() && memory_bytes() > kKeptBytes) {
    buffer_ = ByteBuffer();
    holds_ = std::vector<Held>();
  }
}

}  // namespace hotkv
