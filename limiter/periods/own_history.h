// What a fixed window remembers for the keys with periods of their own. These turn at any moment, so it goes by dates.
#pragma once

#include <cstdint>
#include <vector>

#include "limiter/policy/policy.h"
#include "limiter/time/now.h"

namespace hotkv {

// What was dated after `to_ms` under an earlier clock counts at that moment.
struct Correction {
  // The number of the clock that starts with it.
  int64_t clock = 0;
  // The clocks from this one on were wrong whatever they showed, so all their dates move.
  int64_t first_wrong = 0;
  int64_t to_ms = 0;
  // A step back may itself prove to be the mistake. It left this lead and this time, and can be undone by a return to
  // that lead until a running time, or by any jump past it until a steady time.
  int64_t left_lead_us = 0;
  int64_t left_ms = 0;
  int64_t undone_until_us = 0;
  int64_t final_at_us = 0;

  bool operator==(const Correction&) const = default;
};

// The limits that a DEFINE replaced at this moment.
struct DatedLimits {
  int64_t clock = 0;
  int64_t until_ms = 0;
  int64_t limit = 0;
  std::vector<Plan> plans{};

  bool operator==(const DatedLimits&) const = default;
};

struct OwnHistory {
  static constexpr size_t kMostCorrections = 32;
  static constexpr size_t kMostLimits = 2000;

  // A change of the clock's lead, or of the doubt in it.
  struct Jump {
    int64_t lead_before_us;
    bool was_doubted;
    // It is back at the lead that it had before its last jump.
    bool returns;
  };
  void TakeJump(const Jump& jump, const Now& now);
  // The limiter has got another window or zone.
  void TakeCalendar(const Now& now);
  // Comes before the policy's limits change.
  void NoteLimits(const Policy& old, const Now& now);

  // Where a moment that was read from that clock counts.
  int64_t Corrected(int64_t of_clock, int64_t ms) const;
  // Null if the limiter still has the limits with which a period ended at this moment.
  const DatedLimits* LimitsAt(int64_t end_ms) const;

  // It rises whenever dates from before and from after may have to be told apart.
  int64_t clock = 0;
  int64_t clock_since_ms = 0;
  // The first clock of the latest doubt.
  int64_t doubted_clock = 0;
  // When the window or the zone last changed.
  int64_t calendar_clock = 0;
  int64_t calendar_since_ms = 0;
  // A small step back opens no period again, so for them time stands here until the clock has caught up.
  int64_t floor_ms = 0;
  // No closed period is thrown away before this running time, since the clock may be wrong.
  int64_t spared_until_us = 0;
  // Both oldest first.
  std::vector<Correction> corrections{};
  std::vector<DatedLimits> limits{};

  bool operator==(const OwnHistory&) const = default;

 private:
  int64_t StartClock(const Now& now);
  void Correct(const Correction& correction);
};

}  // namespace hotkv
