// The commands that change the limit of one key.
#include <algorithm>
#include <vector>

#include "daemon/commands/checks.h"
#include "daemon/commands/command_info.h"
#include "daemon/commands/handlers.h"
#include "limiter/base/duration.h"
#include "limiter/base/text.h"
#include "limiter/limits/limit_editor.h"
#include "limiter/requests/request.h"

namespace hotkv {
namespace {

// `limit` stays empty for DEFAULT.
bool ReadOverrideLimit(const Call& call, std::string_view text, std::optional<int64_t>& limit) {
  if (EqualsIgnoringCase(text, "DEFAULT")) return true;
  limit = ParseOwnLimit(text);
  // For its error, since the text is no integer in range.
  return limit || ReadInteger(call, text, {.error = "ERR invalid limit (must be >= 0, or DEFAULT)"}, limit.emplace());
}

bool ReadOverrideTtl(const Call& call, bool has_limit, int64_t& ttl_ms) {
  if (call.arguments.size() % 2 != 0) return Require(call, false, WrongArgumentCount("ratelimit.override"));
  for (size_t at = 4; at < call.arguments.size(); at += 2) {
    if (!Require(call, IsOption(call, at, "TTL"), kSyntaxError) ||
        !Require(call, has_limit, "ERR DEFAULT takes no TTL") ||
        !ReadTime(call, call.arguments[at + 1], "TTL", 1, ttl_ms)) {
      return false;
    }
  }
  return true;
}

// As OVERRIDE would give it to the key now.
std::string DescribeOverride(Limiter& limiter, const Key& key, int64_t now_us) {
  const OverrideRecord* own = limiter.OverrideOf(key, now_us);
  if (own == nullptr) return "DEFAULT";
  const std::optional<int64_t> ttl_ms = own->TtlMs(now_us);
  return FormatOwnLimit(own->limit) + (ttl_ms ? " TTL " + FormatDuration(*ttl_ms) : "");
}

std::string DescribePlan(std::string_view plan) { return std::string(plan.empty() ? "DEFAULT" : plan); }

bool CanAssign(const Call& call, Limiter& limiter, std::string_view key, std::string_view plan) {
  if (!CheckPlan(call, limiter, plan)) return false;
  return LimitEditor(limiter, call.operation).HasRoomToAssign(limiter.Hash(key)) ||
         Require(call, false, ExplainFailure(limiter, Failure::kMemory));
}

}  // namespace

void RunOverride(const Call& call) {
  std::optional<int64_t> limit;
  int64_t ttl_ms = 0;
  if (!CheckNameAndKey(call) || !ReadOverrideLimit(call, call.arguments[3], limit) ||
      !ReadOverrideTtl(call, limit.has_value(), ttl_ms)) {
    return;
  }
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  const Key key = limiter->Hash(call.arguments[2]);
  const int64_t now_us = call.operation.now.steady_us;
  const std::string before = DescribeOverride(*limiter, key, now_us);
  const int64_t until_us = ttl_ms > 0 ? now_us + (ttl_ms * 1000) : 0;
  const Failure failure = LimitEditor(*limiter, call.operation).SetOverride(key, limit, until_us);
  if (failure != Failure::kNone) return call.reply.Error(ExplainFailure(*limiter, failure));
  call.Audit({.action = "OVERRIDE",
              .name = limiter->name(),
              .key = key.bytes,
              .before = before,
              .after = DescribeOverride(*limiter, key, now_us)});
  call.reply.Ok();
}

void RunAssign(const Call& call) {
  const std::string_view key = call.arguments[1];
  const bool to_default = EqualsIgnoringCase(call.arguments[2], "DEFAULT");
  const Arguments names = call.arguments.subspan(3);
  if (!CheckKey(call, key) || !CheckNames(call, names)) return;
  std::vector<Limiter*> limiters;
  for (const std::string_view name : names) {
    Limiter* limiter = limiters.emplace_back(FindLimiter(call, name));
    if (limiter == nullptr || (!to_default && !CanAssign(call, *limiter, key, call.arguments[2]))) return;
  }
  const std::string_view plan = to_default ? "" : call.arguments[2];
  for (Limiter* limiter : limiters) {
    call.Audit({.action = "ASSIGN",
                .name = limiter->name(),
                .key = key,
                .before = DescribePlan(limiter->PlanOf(limiter->Hash(key))),
                .after = DescribePlan(plan)});
    LimitEditor(*limiter, call.OperationOf(*limiter)).Assign(limiter->Hash(key), plan);
  }
  call.reply.Ok();
}

}  // namespace hotkv
