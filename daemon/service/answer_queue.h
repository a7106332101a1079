#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/net/protocol.h"
#include "daemon/service/admission.h"
#include "limiter/base/bytes.h"

namespace hotkv {

// One client's answers, in order, whatever its protocol. A request can wait before it runs, and stays in the
// connection's input meanwhile. Its answer can be held after it has run, and then so is all that follows it.
// Times are those of Clock::BootTimeUs.
class AnswerQueue final : private WaitList::Waiter {
 public:
  static constexpr int64_t kUnboundedUs = int64_t{1} << 60;

  // The client gets no more input while `max_held_bytes` wait behind a held answer.
  AnswerQueue(Service& service, Stats& stats, Link& link, size_t max_held_bytes)
      : service_(service), stats_(stats), link_(link), max_held_bytes_(max_held_bytes) {}

  // Before a request runs

  // With kNone, the request runs now. Otherwise it is to be refused, unless postponed() says to offer it again after
  // the link's next wake. All of its waiting takes at most `patience_us`, and it waits for the store to load for
  // at most server.loading_wait.
  Obstacle Admit(Need need, Now now, int64_t patience_us = kUnboundedUs) {
    const Obstacle obstacle = FindObstacle(service_, need);
    if (obstacle == Obstacle::kNone && load_wait_ == LoadWait::kNone) return obstacle;
    return WaitOrRefuse(need, now, patience_us);
  }
  bool postponed() const { return postponed_; }
  // For a request that waits for the cluster or a cold key: it is postponed until Resume.
  void Pause() { postponed_ = true; }
  // The same, but it also resumes when the request has waited for this long in all. False if it has already.
  bool Postpone(Now now, int64_t patience_us);
  void Resume() {
    postponed_ = false;
    link_.Wake();
  }
  // The input begins with requests that have waited for the store to load. Even a stop owes them an answer.
  bool waits_for_load() const { return load_wait_ == LoadWait::kWaiting; }
  // When the request that is running was first offered.
  int64_t ArrivalUs(Now now) const { return waiting_since_us_.value_or(service_.clock.BootTimeUs(now)); }
  // Call after each read's requests. Those of one read have arrived together, and share their patience.
  void EndRead(Now now, bool input_left);
  // Call about once a second, so that a client that has gone does not keep its place while the store loads.
  void Tick();

  // After it has run

  // Answers are appended here.
  ByteBuffer& buffer() { return buffer_; }
  // Holds the one answer that starts at `begin` and ends the buffer, until every change so far is saved. Past the
  // deadline `fallback` is sent in its place, and counts as a MISCONF error. `on_fallback` is then called, if there is
  // one.
  void Hold(size_t begin, int64_t deadline_us, std::string_view fallback, std::function<void()> on_fallback = {});
  // Whatever is appended from now on leaves no sooner than this, unless the daemon stops.
  void Delay(int64_t until_us) { holds_.push_back({size(), size(), 0, 0, until_us, {}}); }

  // For the protocol to pass on

  std::string_view Sendable() { return holding() ? SendableBeforeHolds() : buffer_.view(); }
  void Sent(size_t bytes);
  bool holding() const { return !holds_.empty(); }
  bool waiting() const { return holding() || postponed_ || waits_for_load(); }
  bool wants_input() const { return !postponed_ && (!holding() || size() + fallback_bytes_ < max_held_bytes_); }
  size_t size() const { return buffer_.size(); }
  size_t memory_bytes() const { return buffer_.capacity() + (holds_.capacity() * sizeof(Held)) + fallback_bytes_; }

 private:
  enum class LoadWait : uint8_t {
    kNone,
    kWaiting,
    // The client hung up while it waited. What it has sent is refused, even once the store is loaded.
    kAbandoned,
  };

  // Answers that follow each other, wait for the same ticket, and have the same fallback. A delay is a hold of no
  // answers, which only its deadline ends.
  struct Held {
    size_t begin;
    size_t end;
    size_t count;
    Ticket ticket;
    int64_t deadline_us;
    std::string fallback;
    std::function<void()> on_fallback{};
  };

  [[gnu::cold]] Obstacle WaitOrRefuse(Need need, Now now, int64_t patience_us);
  [[gnu::cold]] void EndWait(bool input_left);
  std::string_view SendableBeforeHolds();
  bool IsReleased(const Held& hold, int64_t now_us) const;
  void GiveUpOverdue(int64_t now_us);
  void ForgetHolds(size_t count);
  void WakeBy(int64_t deadline_us) { service_.persistence.waiters().Add(*this, deadline_us); }
  void OnWake() override { Resume(); }

  Service& service_;
  Stats& stats_;
  Link& link_;
  size_t max_held_bytes_;

  bool postponed_ = false;
  LoadWait load_wait_ = LoadWait::kNone;
  std::optional<int64_t> waiting_since_us_;

  ByteBuffer buffer_;
  // Each keeps back those that follow it.
  std::vector<Held> holds_;
  size_t fallback_bytes_ = 0;
};

}  // namespace hotkv
