// Steps that handlers share. One that gives false or null has replied with the error.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "daemon/commands/call.h"
#include "daemon/commands/errors.h"
#include "limiter/base/numbers.h"
#include "limiter/requests/request.h"

namespace hotkv {

inline constexpr std::string_view kSyntaxError = "ERR syntax error";
inline constexpr std::string_view kInvalidCost = "ERR invalid COST (must be >= 0)";

inline bool Require(const Call& call, bool holds, std::string_view error) {
  if (!holds) call.reply.Error(error);
  return holds;
}

inline bool CheckName(const Call& call, std::string_view name) {
  const bool fits = name.size() <= kMaxNameBytes || name.size() - call.catalog.PrefixBytes(name) <= kMaxNameBytes;
  return Require(call, fits, "ERR name too long (max 256 bytes)");
}

inline bool CheckKey(const Call& call, std::string_view key) {
  return Require(call, key.size() <= kMaxKeyBytes, "ERR key too long (max 4096 bytes)");
}

inline bool CheckNameAndKey(const Call& call) {
  return CheckName(call, call.arguments[1]) && CheckKey(call, call.arguments[2]);
}

// Of a command that takes several limiters.
bool CheckNames(const Call& call, Arguments names);

inline Limiter* FindLimiter(const Call& call, std::string_view name) {
  Limiter* limiter = call.catalog.Find(name);
  Require(call, limiter != nullptr, kLimiterNotFound);
  return limiter;
}

// For a text that ParseInteger refuses: "'0.25' is not a whole number".
std::string ExplainNotInteger(std::string_view text);

// An integer argument's range, and the error outside it. For what is no integer at all, the cause follows that error.
struct IntegerRule {
  std::string_view error;
  int64_t least = 0;
  int64_t most = kMaxInteger;
};
bool ReadInteger(const Call& call, std::string_view text, const IntegerRule& rule, int64_t& value);

inline constexpr IntegerRule kPartCountRule = {"ERR invalid number of limits (must be 1 to 64)", 1, kMaxParts};

// Whether the arguments from `at` on start with this option and a value.
bool IsOption(const Call& call, size_t at, std::string_view option);

// For a command whose only option, from `first` on, is this integer. `value` keeps its default if there is none.
bool ReadIntegerOption(const Call& call, size_t first, std::string_view option, const IntegerRule& rule,
                       int64_t& value);

// For a text that ParseDuration refuses, the cause; otherwise empty.
std::string ExplainNotTime(std::string_view text);
// A time from `least_ms` to 100 years. `what` names it in the error.
bool ReadTime(const Call& call, std::string_view text, std::string_view what, int64_t least_ms, int64_t& ms);
bool CheckId(const Call& call, std::string_view id);
bool CheckPlan(const Call& call, const Limiter& limiter, std::string_view plan);

// The value of PERIOD. 0 is the current period, which every limiter has.
inline constexpr IntegerRule kPeriodRule = {.error = "ERR invalid PERIOD (must be >= 0)"};
bool CheckPeriod(const Call& call, const Limiter& limiter, int64_t periods_ago);

// The error for a request that has got no decision from this limiter.
std::string ExplainFailure(const Limiter& limiter, Failure failure);

}  // namespace hotkv
