// One limiter as docs/commands.md describes it, as plainly as possible. It shares no arithmetic with limiter/: each key
// holds its own usage, nothing is rounded on the way, and waits are found by trying them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tests/model/command.h"

namespace hotkv {

class ModelLimiter {
 public:
  ModelLimiter(Policy policy, Now now);

  // Comes before every other call.
  void MoveTo(Now now);

  void Define(const Policy& policy);
  void Override(const std::string& key, std::optional<int64_t> limit);
  void Reset(const std::string& key) { keys_.erase(key); }
  Answer Check(const std::string& key, int64_t cost);
  Answer Peek(const std::string& key) { return Shorten(Weigh(key, 1)); }
  Answer Adjust(const std::string& key, int64_t delta, int64_t age_ms);
  Answer Stats() const;

  // The long decision on a cost, as if enforcing and before any charge.
  Answer Weigh(const std::string& key, int64_t cost);
  void CountDenial(int64_t cost);
  // Whether MAXKEYS lets all these keys be in use.
  bool HasRoomFor(const std::vector<std::string>& keys);

  const Policy& policy() const { return policy_; }
  const std::map<std::string, int64_t>& overrides() const { return overrides_; }
  std::vector<std::string> KeysInUse();

 private:
  using Ticks = __int128_t;

  struct Spent {
    int64_t time_ms;
    int64_t units;
  };
  struct KeyUsage {
    // Of a sliding window.
    std::vector<Spent> charges;
    // Of the others, as it was at `as_of_us`.
    Ticks level = 0;
    int64_t as_of_us = 0;
  };

  int64_t LimitOf(const std::string& key) const;
  int64_t WindowMs() const;
  Ticks DrainPerMicrosecond(const std::string& key) const;
  // What will be in use after a wait with no further commands.
  Ticks UsedAfter(const std::string& key, Ticks wait_us) const;
  int64_t WholeUnitsUsed(const std::string& key) const;
  int64_t WaitUntilUsedIsAtMost(const std::string& key, int64_t units) const;
  // Forgets what has come back.
  KeyUsage& BringUpToDate(const std::string& key);
  void Spend(const std::string& key, int64_t units);
  void GiveBack(const std::string& key, Ticks units, int64_t age_ms);
  Answer Shorten(Answer decision) const;

  Policy policy_;
  Now now_;
  // A fixed window's period: its start and end.
  std::pair<int64_t, int64_t> period_;
  Totals totals_;
  std::map<std::string, KeyUsage> keys_;
  std::map<std::string, int64_t> overrides_;
};

// Places in a long decision.
enum Field : uint8_t { kAllowed, kRemaining, kRetryAfter, kLimit, kCurrent, kNext, kReset };

// What a shadow makes of a decision.
inline Answer Waved(Answer decision) {
  decision[kAllowed] = 1;
  decision[kRetryAfter] = 0;
  return decision;
}

}  // namespace hotkv
