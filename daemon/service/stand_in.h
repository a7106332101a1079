#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "daemon/service/clock.h"
#include "limiter/registry.h"
#include "limiter/requests/request.h"
#include "limiter/sweeper.h"

namespace hotkv {

// Decides in the place of limiters that cannot: with their algorithms and windows, without bans, and only in this
// process's memory. One thread at a time uses it.
//
// A key has a place to itself while there is room. As the memory fills, new keys share ever fewer places by a seeded
// hash, so they may be refused too soon, but are never unlimited.
class StandIn {
 public:
  // For all limiters together. Past it, a limiter gets only one more place.
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  struct Counts {
    uint64_t allowed = 0;
    uint64_t denied = 0;
    // In Clock::BootTimeUs.
    std::optional<int64_t> last_decision_us{};
  };

  explicit StandIn(const Clock& clock, size_t max_bytes = kMaxBytes);

  // As Execute, but it never fails. The part's limiter takes checks, or else holds, and the request then has a ticket.
  // Only its name and policy are read, so it need not have any keys. `own_limit` is empty if the key's own limit is not
  // known.
  LongDecision Run(const UsageRequest& request, const RequestPart& part, std::optional<int64_t> own_limit, Now now);
  // Ends the hold that Run has made under this ticket. False if there is none.
  bool Release(std::string_view limiter, std::string_view key, const IdHash& ticket, Now now);

  const Counts& counts() const { return counts_; }
  bool empty() const { return registry_.limiters().empty(); }
  size_t memory_bytes() { return registry_.memory().bytes(); }

 private:
  Operation Begin(Now now);
  // The result's key lasts until the next call.
  RequestPart Place(const RequestPart& part, int64_t limit, const Operation& operation);
  Limiter& LimiterFor(const Limiter& original, int64_t limit, const Operation& operation);

  const Clock& clock_;
  size_t max_bytes_;
  // A limiter for each name and limit, since a bucket's rate follows the limit.
  Registry registry_;
  Sweeper sweeper_;
  int64_t next_drop_us_ = 0;
  uint64_t place_ = 0;
  Counts counts_;
};

}  // namespace hotkv
