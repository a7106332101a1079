// The commands that list limiters or keys.
#include <vector>

#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "daemon/commands/named_keys.h"
#include "limiter/base/text.h"
#include "limiter/reports/key_search.h"

namespace hotkv {
namespace {

struct KeysOptions {
  KeyFilter filter;
  std::optional<std::string_view> plan;
  int64_t count = kUsualPageCount;
};

bool ReadKeysOption(const Call& call, size_t at, KeysOptions& options) {
  if (!Require(call, at + 1 < call.arguments.size(), kSyntaxError)) return false;
  const std::string_view value = call.arguments[at + 1];
  if (IsOption(call, at, "MATCH")) {
    options.filter.pattern = value;
    return Require(call, value.size() <= kMaxPatternBytes, "ERR pattern too long (max 256 bytes)");
  }
  if (IsOption(call, at, "PLAN")) {
    options.plan = options.filter.plan = value;
    return true;
  }
  if (IsOption(call, at, "ABOVE")) {
    return ReadInteger(call, value, {.error = "ERR invalid ABOVE (must be a percentage >= 0)"},
                       options.filter.least_percent);
  }
  if (IsOption(call, at, "PERIOD")) return ReadInteger(call, value, kPeriodRule, options.filter.periods_ago);
  return Require(call, IsOption(call, at, "COUNT"), kSyntaxError) &&
         ReadInteger(call, value, {"ERR invalid COUNT (must be > 0)", 1}, options.count);
}

}  // namespace

void RunKeys(const Call& call) {
  const std::optional<uint64_t> cursor = ParseKeysCursor(call.arguments[2]);
  KeysOptions options;
  if (!CheckName(call, call.arguments[1]) || !Require(call, cursor.has_value(), "ERR invalid cursor")) return;
  for (size_t at = 3; at < call.arguments.size(); ++at) {
    if (EqualsIgnoringCase(call.arguments[at], "BANNED")) {
      options.filter.banned = true;
    } else if (!ReadKeysOption(call, at++, options)) {
      return;
    }
  }
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  // A closed period may have ended on a plan that has gone since.
  const bool needs_plan = options.plan && (options.filter.periods_ago == 0 || !IsPlanName(*options.plan));
  if (limiter == nullptr || (needs_plan && !CheckPlan(call, *limiter, *options.plan)) ||
      !CheckPeriod(call, *limiter, options.filter.periods_ago)) {
    return;
  }
  const ColdRange* cold = call.fetched != nullptr ? call.fetched->RangeFrom(*limiter, cursor.value()) : nullptr;
  const KeyPage page = KeySearch(*limiter, options.filter, call.operation)
                           .NextPage(cursor.value(), static_cast<size_t>(options.count), cold);
  call.reply.Array(2);
  call.reply.Bulk(std::to_string(page.cursor));
  call.reply.Array(page.keys.size());
  for (const FoundKey& found : page.keys) {
    call.reply.Array(3);
    call.reply.Field(found.key, found.used);
    call.reply.Integer(found.limit);
  }
}

void RunList(const Call& call) {
  std::vector<std::string> names = call.catalog.Names();
  std::erase_if(names, [&scope = call.scope()](const std::string& name) { return !scope.Has(name); });
  call.reply.Array(names.size());
  for (const std::string& name : names) call.reply.Bulk(name);
}

void RunOverrides(const Call& call) {
  if (!CheckName(call, call.arguments[1])) return;
  std::optional<std::string_view> after;
  int64_t most = kUsualPageCount;
  for (size_t at = 2; at < call.arguments.size(); at += 2) {
    if (IsOption(call, at, "AFTER")) {
      after = call.arguments[at + 1];
      if (!CheckKey(call, *after)) return;
    } else if (!Require(call, IsOption(call, at, "COUNT"), kSyntaxError) ||
               !ReadInteger(call, call.arguments[at + 1], {"ERR invalid COUNT (must be 1 to 1000)", 1, 1000}, most)) {
      return;
    }
  }
  const Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;

  const Overrides::Map& overrides = limiter->overrides();
  std::vector<const Overrides::Map::value_type*> page;
  for (auto at = after ? overrides.upper_bound(*after) : overrides.begin();
       at != overrides.end() && std::ssize(page) < most; ++at) {
    if (!at->second.HasEnded(call.operation.now.steady_us)) page.push_back(&*at);
  }
  call.reply.Array(2 * page.size());
  for (const auto* own : page) call.reply.Field(own->first, own->second.limit);
}

void RunTop(const Call& call) {
  int64_t count = kUsualTopCount;
  if (!CheckName(call, call.arguments[1]) ||
      !ReadIntegerOption(call, 2, "COUNT", {"ERR invalid COUNT (must be > 0)", 1}, count)) {
    return;
  }
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  const std::vector<DeniedKey> top = limiter->Top(static_cast<size_t>(count), call.operation.now);
  call.reply.Array(2 * top.size());
  for (const DeniedKey& denied : top) call.reply.Field(denied.key, denied.units);
}

}  // namespace hotkv
