#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/policy/plan.h"
#include "limiter/policy/rate.h"

namespace hotkv {

inline constexpr size_t kMaxNameBytes = 256;
inline constexpr size_t kMaxKeyBytes = 4096;
inline constexpr int64_t kMaxWindowMs = 3'155'760'000'000;  // 100 years
inline constexpr int64_t kDefaultRememberMs = 60'000;
inline constexpr int64_t kDefaultForgiveMs = 86'400'000;
inline constexpr size_t kMaxBanSteps = 64;
inline constexpr int64_t kMaxKeptPeriods = 36;
inline constexpr size_t kMaxPercents = 8;

// An algorithm's place in the list of algorithms/all.h. It needs a name here only if some code has to single it out.
enum class Algorithm : uint8_t { kSlidingWindow = 0, kTokenBucket = 1, kLeakyBucket = 2, kFixedWindow = 3 };

// What code outside an algorithm's own file may know of it.
struct AlgorithmFacts {
  std::string_view name;
  // Other names that a config file may use, parted by blanks.
  std::string_view synonyms{};
  // The option of DEFINE that sets its rate; empty if it has none.
  std::string_view rate_option{};
  // HotKV has it, so CREATE does.
  bool in_create = false;
  // Usage belongs to a period, which may be a calendar unit.
  bool has_periods = false;
  // A key keeps each charge with its time.
  bool keeps_charges = false;
  // It takes MAXWAIT.
  bool paces = false;
  // Nothing is ever charged: only holds are in use, and the window is the longest that one lasts.
  bool holds_only = false;
  // Only THROTTLE charges it, and brings the rate. The policy's limit caps the burst, and its window has no effect.
  bool rate_in_request = false;

  bool takes_checks() const { return !holds_only && !rate_in_request; }
};
// In the order of Algorithm.
std::span<const AlgorithmFacts> AllAlgorithms();
const AlgorithmFacts& FactsOf(Algorithm algorithm);

// The values are stored.
enum class CalendarUnit : uint8_t { kNone = 0, kDay = 1, kWeek = 2, kMonth = 3, kYear = 4 };

// The parsers ignore letter case.
std::optional<Algorithm> ParseAlgorithm(std::string_view text);
std::optional<CalendarUnit> ParseCalendarUnit(std::string_view text);
std::string_view NameOf(Algorithm algorithm);
std::string_view NameOf(CalendarUnit unit);

// From 1 to 1,000.
enum class Percent : uint16_t {};

// What a user asks of a limiter.
struct Policy {
  Algorithm algorithm = Algorithm::kSlidingWindow;
  // Only a fixed window may have 0, and its keys then have only their credits.
  int64_t limit = 1;
  // Exactly one of these two is set, and only a fixed window has a calendar unit.
  int64_t window_ms = 0;
  CalendarUnit calendar = CalendarUnit::kNone;
  // The IANA zone of a calendar unit; empty means UTC.
  std::string time_zone{};
  // A bucket's REFILL or DRAIN; empty means limit / window.
  std::optional<Rate> rate{};
  // 0 means no cap.
  int64_t max_keys = 0;
  bool shadow = false;
  // How long a receipt lasts; 0 means kDefaultRememberMs.
  int64_t remember_ms = 0;
  std::vector<Plan> plans{};
  // How long a key's first ban lasts, its second, and so on. The last one repeats. Without any, no key is banned.
  std::vector<int64_t> ban_ms{};
  // How long a key has to be free for its bans to be forgotten; 0 means kDefaultForgiveMs.
  int64_t forgive_ms = 0;
  // How many closed periods are kept. Only an explicit 0 may throw away those that have keys.
  std::optional<int64_t> keep{};
  // A key's usage makes an event when it reaches one of these shares of its limit. They rise.
  std::vector<Percent> notify{};

  // Null if it has none of that name.
  const Plan* FindPlan(std::string_view name) const;
  // Whether both divide time into the same periods.
  bool HasSamePeriods(const Policy& other) const;

  bool operator==(const Policy&) const = default;
};

// Why a limiter cannot run on this policy, as a phrase for a user; empty if it can. Every policy passes through here
// before a Limiter sees it, whether it comes from a command, a file or the store.
std::optional<std::string> FindFault(const Policy& policy);
// For a policy that has run before. This host may lack its zone, and it then goes on at its last known offset.
std::optional<std::string> FindFaultBesideZone(Policy policy);

}  // namespace hotkv
