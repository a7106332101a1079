#include "limiter/policy/policy.h"

#include <algorithm>
#include <array>

#include "limiter/algorithms/all.h"
#include "limiter/algorithms/calendar.h"
#include "limiter/base/text.h"

namespace hotkv {
namespace {

template <typename... Algorithms>
constexpr std::array<AlgorithmFacts, sizeof...(Algorithms)> CollectFacts(const std::variant<Algorithms...>* /*any*/) {
  return {Algorithms::kFacts...};
}

constexpr std::array kAlgorithmFacts = CollectFacts(static_cast<AnyAlgorithm*>(nullptr));
constexpr std::array<std::string_view, 5> kCalendarNames = {"", "day", "week", "month", "year"};

std::optional<std::string> FindFaultOfWindow(const Policy& policy) {
  if (policy.calendar == CalendarUnit::kNone) {
    if (policy.window_ms < 1) return "invalid window_ms (must be > 0)";
    if (policy.window_ms > kMaxWindowMs) return "window_ms too large (max 3155760000000)";
    if (!policy.time_zone.empty()) return "TZ needs ALGO fixed_window and a window of day, week or month";
    return std::nullopt;
  }
  if (!FactsOf(policy.algorithm).has_periods) {
    return policy.calendar == CalendarUnit::kYear ? "a window of year needs ALGO fixed_window"
                                                  : "a window of day, week or month needs ALGO fixed_window";
  }
  if (policy.window_ms != 0) return "a window is either milliseconds or a calendar unit";
  if (IsKnownTimeZone(policy.time_zone)) return std::nullopt;
  return "unknown time zone " + Quoted(policy.time_zone) + ": use an IANA name from tzdata, such as Europe/Berlin";
}

}  // namespace

std::span<const AlgorithmFacts> AllAlgorithms() { return kAlgorithmFacts; }
const AlgorithmFacts& FactsOf(Algorithm algorithm) { return kAlgorithmFacts.at(static_cast<size_t>(algorithm)); }

std::optional<Algorithm> ParseAlgorithm(std::string_view text) {
  for (size_t i = 0; i < kAlgorithmFacts.size(); ++i) {
    if (EqualsIgnoringCase(kAlgorithmFacts.at(i).name, text)) return static_cast<Algorithm>(i);
  }
  return std::nullopt;
}

std::optional<CalendarUnit> ParseCalendarUnit(std::string_view text) {
  for (size_t i = 1; i < kCalendarNames.size(); ++i) {
    if (EqualsIgnoringCase(kCalendarNames.at(i), text)) return static_cast<CalendarUnit>(i);
  }
  return std::nullopt;
}

std::string_view NameOf(Algorithm algorithm) { return FactsOf(algorithm).name; }
std::string_view NameOf(CalendarUnit unit) { return kCalendarNames.at(static_cast<size_t>(unit)); }

const Plan* Policy::FindPlan(std::string_view name) const {
  const auto found = std::ranges::find(plans, name, &Plan::name);
  return found != plans.end() ? &*found : nullptr;
}

bool Policy::HasSamePeriods(const Policy& other) const {
  const auto zone = [](const Policy& of) { return of.time_zone.empty() ? "UTC" : of.time_zone; };
  return window_ms == other.window_ms && calendar == other.calendar && zone(*this) == zone(other);
}

std::optional<std::string> FindFault(const Policy& policy) {
  // Its keys have only their credits or their own limits. A block list in Envoy's files is one too.
  const bool may_be_zero = policy.algorithm == Algorithm::kFixedWindow;
  if (policy.limit < (may_be_zero ? 0 : 1)) return "invalid limit (must be > 0)";
  if (std::optional<std::string> fault = FindFaultOfWindow(policy)) return fault;
  if (policy.rate && FactsOf(policy.algorithm).rate_option.empty())
    return "a rate needs ALGO token_bucket or leaky_bucket";
  if (policy.max_keys < 0) return "invalid MAXKEYS (must be > 0)";
  if (policy.plans.size() > kMaxPlans) return "too many plans (max 64)";
  if (policy.forgive_ms != 0 && policy.ban_ms.empty()) return "FORGIVE needs BAN";
  if (!policy.ban_ms.empty() && FactsOf(policy.algorithm).rate_in_request) return "BAN does not go with ALGO throttle";
  if (policy.keep && !FactsOf(policy.algorithm).has_periods) return "KEEP needs ALGO fixed_window";
  if (!policy.notify.empty() && !FactsOf(policy.algorithm).has_periods) return "NOTIFY needs ALGO fixed_window";
  return std::nullopt;
}

std::optional<std::string> FindFaultBesideZone(Policy policy) {
  if (policy.calendar != CalendarUnit::kNone) policy.time_zone.clear();
  return FindFault(policy);
}

}  // namespace hotkv
