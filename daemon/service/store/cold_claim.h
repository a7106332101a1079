#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/commands/limiter_commands.h"
#include "daemon/service/service.h"
#include "limiter/cold/key_mover.h"

namespace hotkv {

// Gets the cold keys that one client's request needs into memory, and keeps them there until it has run. Every way in
// asks here before it runs a request, unless Persistence::has_cold_keys() is false. It gets events too.
//
// A request that lacks something does not run. It is waiting(), and is tried again once it has been woken, or else it
// is refused with error(). What is at hand stays so only until the loop's next pause.
class ColdClaim final : public Fetched, private WaitList::Waiter {
 public:
  ColdClaim(Service& service, std::function<void()> waker) : service_(service), waker_(std::move(waker)) {}

  // Before each try.
  void Rewind() {
    // Ranges are large, so they stay only for the request that has waited for them.
    if (!std::exchange(has_waited_, false)) ForgetReads();
    unlink();
    error_ = {};
  }
  // All of its waiting ends by this time of Clock::BootTimeUs. Otherwise each wait takes up to kSavePatienceUs.
  // Only the first call for a request counts.
  void set_deadline_us(int64_t deadline_us) { deadline_us_ = deadline_us_.value_or(deadline_us); }

  // True if the key is at hand.
  bool Use(Limiter& limiter, const Key& key) {
    return UseIfInMemory(limiter, key) || CountLookup(!limiter.has_cold_rows() || Fetch(limiter, key));
  }
  bool UseIfInMemory(Limiter& limiter, const Key& key) { return CountLookup(KeyMover(limiter).Use(key)); }
  // The same for all that a command needs, whose number of arguments fits.
  bool UseKeysOf(const LimiterCommand& command, Arguments arguments, const Scope& scope);
  // For a later request, so that one wait serves a whole pipeline.
  void Prepare(const LimiterCommand& command, Arguments arguments);
  // True if RangeFrom has what a KeySearch needs.
  bool UseRange(const Limiter& limiter, uint64_t first_hash);
  const ColdRange* RangeFrom(const Limiter& limiter, uint64_t first_hash) const override;
  FoundEvents EventsFor(const EventQuery& query) const override;

  bool waiting() const { return is_linked() && error_.empty(); }
  // With its kind. It names no path, so anyone may read it.
  std::string_view error() const { return error_; }

  size_t memory_bytes() const {
    return (pins_.capacity() * sizeof(Fetcher::Pin)) + ((views_.size() + event_reads_.size()) * ColdRead::kRangeBytes);
  }

  // After the request has run, or has been refused.
  void Release() {
    if (wait_ends_us_ || overdue_ || !pins_.empty() || !views_.empty() || !event_reads_.empty()) ReleaseAll();
    deadline_us_.reset();
  }

 private:
  bool CountLookup(bool at_hand) {
    if (at_hand) ++service_.persistence.cold_stats().lookups;
    return at_hand;
  }
  [[gnu::noinline]] bool Fetch(Limiter& limiter, const Key& key);
  bool UseEvents(Arguments arguments, const Scope& scope);
  // True if it is at hand.
  bool Await(Fetcher::Outcome outcome);
  void ForgetReads() {
    views_.clear();
    event_reads_.clear();
  }
  [[gnu::noinline]] void ReleaseAll();
  bool IsReady() const override;
  void OnWake() override;

  Service& service_;
  std::function<void()> waker_;
  std::vector<std::shared_ptr<const Fetcher::Pin>> pins_;
  // Those before this one are no longer pending.
  size_t first_new_pin_ = 0;
  // By row key. They are not tried again before the release.
  std::map<std::string, Fetcher::Outcome> failed_;
  // By limiter and first hash.
  std::map<std::pair<LimiterId, uint64_t>, std::shared_ptr<const Fetcher::View>> views_;
  std::vector<std::shared_ptr<const EventRead>> event_reads_;
  std::optional<int64_t> deadline_us_;
  // Of the wait that has begun. A try that comes before its end does not prolong it.
  std::optional<int64_t> wait_ends_us_;
  bool has_waited_ = false;
  bool overdue_ = false;
  std::string_view error_;
};

}  // namespace hotkv
