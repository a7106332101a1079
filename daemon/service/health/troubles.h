// The one list of what is wrong now. /healthz, INFO, the metrics and the status page's banner all come from it.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/scope.h"

namespace hotkv {

struct Service;

struct Trouble {
  enum class Kind : uint8_t {
    // These four are outages, which make /healthz fail.
    kStore,
    kCluster,
    kTokenKeys,
    kChecks,
    kRoom,
    kStandIn,
    kConfig,
    kGate,
    kEviction,
    kClock,
  };
  static constexpr auto kKindNames = std::to_array<std::string_view>(
      {"store", "cluster", "token_keys", "checks", "room", "stand_in", "config", "gate", "eviction", "clock"});

  bool is_outage() const { return kind <= Kind::kChecks; }
  std::string_view kind_name() const { return kKindNames.at(static_cast<size_t>(kind)); }

  Kind kind;
  // Whole sentences. They may name paths, servers and limiters, so they are only for those who may read.
  std::string text;
  // Empty unless it is one gate's.
  std::string gate{};
};

// Whether the checks of the last 10 seconds have been failing. Where there are few, it looks back up to a minute.
class RecentChecks {
 public:
  struct Counts {
    uint64_t checks = 0;
    uint64_t failures = 0;
  };

  // Takes the counts since the start. Failures are forgotten if another outage has `explained` them, so that health
  // returns when that ends. Returns true if failing() has changed.
  bool Review(Counts total, bool explained, int64_t now_us);

  // Three or more have failed, and at least one in twenty.
  bool failing() const { return recent_.failures >= 3 && recent_.failures * 20 >= recent_.checks; }
  const Counts& recent() const { return recent_; }

 private:
  struct Sample {
    Counts total;
    int64_t at_us = 0;
  };

  // At most one for each second.
  std::deque<Sample> samples_{Sample()};
  Counts recent_;
  bool was_explained_ = false;
};

// Its cost does not grow with the limiters. Call it about once a second at least: that keeps the recent checks and the
// log up to date.
std::vector<Trouble> FindOutages(Service& service, const Scope& scope = kWholeScope);
// The outages, and then all else that needs attention. No text names a limiter or a gate outside the scope.
std::vector<Trouble> FindTroubles(Service& service, const Scope& scope);

}  // namespace hotkv
