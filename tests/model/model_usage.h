// What has been charged to a limiter's keys, and how each algorithm gives it back. It shares no arithmetic with
// limiter/: each key holds its own usage, nothing is rounded on the way, and waits are found by trying them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "limiter/now.h"
#include "limiter/policy.h"

namespace hotkv {

// No sum of a few integers overflows it.
using Wide = __int128_t;

class ModelUsage {
 public:
  ModelUsage(Policy policy, Now now);

  // Comes before every other call.
  void MoveTo(Now now);

  void Define(const Policy& policy);
  void Override(const std::string& key, std::optional<int64_t> limit);
  void Reset(const std::string& key) { keys_.erase(key); }
  // Both return the units that they have moved.
  int64_t Charge(const std::string& key, int64_t units);
  int64_t Refund(const std::string& key, Wide units, int64_t age_ms);

  // Rounded up.
  int64_t Used(const std::string& key) const;
  int64_t WaitUntilAtMost(const std::string& key, int64_t units) const;
  int64_t LimitOf(const std::string& key) const;
  int64_t WindowMs() const;
  std::set<std::string> ChargedKeys() const;
  const Policy& policy() const { return policy_; }
  const std::map<std::string, int64_t>& overrides() const { return overrides_; }

 private:
  using Ticks = Wide;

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

  Ticks DrainPerMicrosecond(const std::string& key) const;
  // What will be in use after a wait with no further commands.
  Ticks UsedAfter(const std::string& key, Ticks wait_us) const;
  // Forgets what has come back.
  KeyUsage& BringUpToDate(const std::string& key);

  Policy policy_;
  Now now_;
  // A fixed window's period: its start and end.
  std::pair<int64_t, int64_t> period_;
  std::map<std::string, KeyUsage> keys_;
  std::map<std::string, int64_t> overrides_;
};

}  // namespace hotkv
