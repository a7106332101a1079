// One limiter as docs/commands.md describes it, as plainly as possible: its state, and the decisions that follow from
// that. model_request.cc has the commands that charge and hold.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "tests/model/command.h"
#include "tests/model/model_records.h"
#include "tests/model/model_usage.h"

namespace hotkv {

struct ModelLimiter {
  // A key's latest.
  struct Ban {
    int64_t count = 0;
    int64_t free_us = 0;
    int64_t forgiven_us = 0;
  };

  ModelLimiter(const Policy& policy, Now start) : now(start), usage(policy, start) {}

  // Comes before every other call.
  void MoveTo(Now later);
  Answer Define(const Policy& next);
  void Reset(const std::string& key);
  void StartBan(const std::string& key);
  void Count(int64_t Totals::* total, int64_t units);

  // The long decision on a cost, as if enforcing and before any charge. It would replace a hold of `replaced` units.
  Answer Weigh(const std::string& key, int64_t cost, int64_t replaced = 0) const;
  // The wait until a cost fits, if the held units stay. Empty if it never does.
  std::optional<int64_t> WaitWithHolds(const std::string& key, Wide cost) const;
  // What this limiter replies for such a decision: a shadow allows everything at once.
  Answer Reply(Answer decision) const;
  // The same in five integers.
  Answer ShortReply(const std::string& key, Answer decision) const;
  Answer Stats() const;
  Answer Info(const std::string& key, int64_t cost) const;
  Answer Keys(const ModelCommand& command) const;

  int64_t Held(const std::string& key) const;
  int64_t BannedMs(const std::string& key) const { return bans.contains(key) ? MsUntil(bans.at(key).free_us) : 0; }
  // Those that count toward MAXKEYS.
  std::set<std::string> KeysInUse() const;
  std::set<std::string> KnownKeys() const;
  // Whether MAXKEYS lets all these keys be in use.
  bool HasRoomFor(const std::set<std::string>& keys) const;
  // Rounded up, and 0 for the past.
  int64_t MsUntil(int64_t steady_us) const;
  const Policy& policy() const { return usage.policy(); }

  Now now;
  ModelUsage usage;
  ModelRecords holds;
  ModelRecords receipts;
  std::map<std::string, Ban> bans;
  Totals totals;

 private:
  int64_t RetryAfter(const std::string& key, int64_t cost, int64_t replaced) const;
  int64_t NextRise(const std::string& key, int64_t remaining) const;
};

}  // namespace hotkv
