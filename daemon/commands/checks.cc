#include "daemon/commands/checks.h"

#include "limiter/text.h"

namespace hotkv {

std::string ExplainNotInteger(std::string_view text) { return Quoted(text) + " " + std::string(WhyNotInteger(text)); }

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
  return at + 1 < call.arguments.size() && EqualsIgnoringCase(call.arguments[at], option);
}

bool ReadIntegerOption(const Call& call, size_t first, std::string_view option, const IntegerRule& rule,
                       int64_t& value) {
  for (size_t at = first; at < call.arguments.size(); at += 2) {
    if (!Require(call, IsOption(call, at, option), kSyntaxError)) return false;
    if (!ReadInteger(call, call.arguments[at + 1], rule, value)) return false;
  }
  return true;
}

std::string ShortageError(const Limiter& limiter, Shortage shortage) {
  const std::string start = "OOM limiter " + Quoted(limiter.name()) + " cannot add a key: ";
  if (shortage == Shortage::kMemory) return start + "max_memory is reached";
  return start + "MAXKEYS " + std::to_string(limiter.policy().max_keys) + " is reached";
}

}  // namespace hotkv
