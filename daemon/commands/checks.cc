#include "daemon/commands/checks.h"

#include "limiter/base/duration.h"
#include "limiter/base/text.h"

namespace hotkv {

[[gnu::noinline]] std::string ExplainNotInteger(std::string_view text) {
  return Quoted(text) + " " + std::string(WhyNotInteger(text));
}

bool ReadInteger(const Call& call, std::string_view text, const IntegerRule& rule, int64_t& value) {
  const std::optional<int64_t> parsed = ParseInteger(text);
  value = parsed.value_or(0);
  if (!parsed) [[unlikely]] {
    call.reply.Error(std::string(rule.error) + ": " + ExplainNotInteger(text));
    return false;
  }
  return Require(call, value >= rule.least && value <= rule.most, rule.error);
}

bool IsOption(const Call& call, size_t at, std::string_view option) {
  if (at + 1 >= call.arguments.size() || call.arguments[at].size() != option.size()) return false;
  return SameBytes(call.arguments[at], option) || EqualsIgnoringCase(call.arguments[at], option);
}

bool ReadIntegerOption(const Call& call, size_t first, std::string_view option, const IntegerRule& rule,
                       int64_t& value) {
  for (size_t at = first; at < call.arguments.size(); at += 2) {
    if (!Require(call, IsOption(call, at, option), kSyntaxError)) return false;
    if (!ReadInteger(call, call.arguments[at + 1], rule, value)) return false;
  }
  return true;
}

[[gnu::noinline]] std::string ExplainNotTime(std::string_view text) {
  const std::string_view fault = ParseDuration(text).fault;
  return fault.empty() ? "" : Quoted(text) + " is not a time: " + std::string(fault);
}

bool ReadTime(const Call& call, std::string_view text, std::string_view what, int64_t least_ms, int64_t& ms) {
  const Duration time = ParseDuration(text);
  ms = time.ms;
  if (time.fault.empty() && ms >= least_ms && ms <= kMaxWindowMs) return true;
  const std::string rule = "ERR invalid " + std::string(what) + " (must be a time " +
                           (least_ms > 0 ? "above 0" : "of 0 or more") + ", and at most 100 years)";
  call.reply.Error(time.fault.empty() ? rule : rule + ": " + ExplainNotTime(text));
  return false;
}

bool CheckNames(const Call& call, Arguments names) {
  return Require(call, names.size() <= kMaxParts, "ERR too many limiters (max 64)") &&
         std::ranges::all_of(names, [&call](std::string_view name) { return CheckName(call, name); });
}

bool CheckId(const Call& call, std::string_view id) {
  return Require(call, !id.empty() && id.size() <= kMaxIdBytes, "ERR invalid id (must be 1 to 128 bytes)");
}

bool CheckPlan(const Call& call, const Limiter& limiter, std::string_view plan) {
  if (limiter.policy().FindPlan(plan) != nullptr) return true;
  call.reply.Error("ERR plan not found " + Quoted(plan));
  return false;
}

bool CheckPeriod(const Call& call, const Limiter& limiter, int64_t periods_ago) {
  const int64_t keep = limiter.policy().keep.value_or(0);
  if (periods_ago <= keep) return true;
  call.reply.Error("ERR PERIOD " + std::to_string(periods_ago) + " is not kept: limiter " + Quoted(limiter.name()) +
                   " has KEEP " + std::to_string(keep));
  return false;
}

std::string ExplainFailure(const Limiter& limiter, Failure failure) {
  const std::string name = Quoted(limiter.name());
  const std::string algorithm(NameOf(limiter.policy().algorithm));
  switch (failure) {
    case Failure::kMaxKeys:
      return "OOM limiter " + name + " cannot add a key: MAXKEYS " + std::to_string(limiter.policy().max_keys) +
             " is reached";
    case Failure::kMemory:
      return "OOM limiter " + name + " cannot add a key: max_memory is reached";
    case Failure::kMemoryForId:
      return "OOM limiter " + name + " cannot add a hold or a receipt: max_memory is reached";
    case Failure::kTooManyHolds:
      return "OOM limiter " + name + " cannot add a hold: the key has " + std::to_string(SideTable::kMaxHoldsPerKey);
    case Failure::kIdUsed:
      return "ERR id was already used";
    case Failure::kIdOfHold:
      return "ERR id belongs to a hold";
    case Failure::kNeedsHold:
      return "ERR limiter " + name + " has ALGO " + algorithm + ": use RATELIMIT.HOLD and RATELIMIT.SETTLE";
    case Failure::kNeedsThrottle:
      return "ERR limiter " + name + " has ALGO " + algorithm + ": use CL.THROTTLE or RATELIMIT.THROTTLE";
    case Failure::kCannotPace:
      return "ERR MAXWAIT needs a bucket, and limiter " + name + " is a " + algorithm;
    case Failure::kNoLimiter:
      return std::string(kLimiterNotFound) + ": " + name;
    case Failure::kNone:
      break;
  }
  FailAssertion("failure != Failure::kNone", __FILE__, __LINE__);
}

}  // namespace hotkv
