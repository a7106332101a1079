// The commands that decide on a key's usage, or change it.
#include <algorithm>
#include <array>
#include <limits>

#include "daemon/commands/checks.h"
#include "daemon/commands/decision_fields.h"
#include "daemon/commands/handlers.h"
#include "limiter/account.h"
#include "limiter/check_all.h"
#include "limiter/text.h"

namespace hotkv {
namespace {

template <typename AnyDecision>
void ReplyWith(const Call& call, const Limiter& limiter, const OrShortage<AnyDecision>& result) {
  if (result.shortage == Shortage::kNone) {
    call.reply.Integers(FieldsOf(result.value));
  } else {
    call.reply.Error(ShortageError(limiter, result.shortage));
  }
}

bool ReadParts(const Call& call, std::span<CheckPart> parts) {
  const auto name = [&call](size_t part) { return call.arguments[2 + (3 * part)]; };
  const auto key = [&call](size_t part) { return call.arguments[3 + (3 * part)]; };
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!CheckName(call, name(i)) || !CheckKey(call, key(i))) return false;
    for (size_t earlier = 0; earlier < i; ++earlier) {
      if (name(earlier) != name(i) || key(earlier) != key(i)) continue;
      call.reply.Error("ERR limiter " + Quoted(name(i)) + " and key " + Quoted(key(i)) + " are given twice");
      return false;
    }
    if (!ReadInteger(call, call.arguments[4 + (3 * i)], {.error = kInvalidCost}, parts[i].cost)) return false;
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i].limiter = FindLimiter(call, name(i));
    if (parts[i].limiter == nullptr) return false;
    parts[i].key = parts[i].limiter->Hash(key(i));
    parts[i].own_operation = call.catalog.OwnOperation(*parts[i].limiter);
  }
  return true;
}

}  // namespace

void RunCheck(const Call& call) {
  int64_t cost = 1;
  if (!CheckNameAndKey(call)) return;
  if (call.arguments.size() > 3 && !ReadIntegerOption(call, 3, "COST", {.error = kInvalidCost}, cost)) return;
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    ReplyWith(call, *limiter, Account(*limiter, limiter->Hash(call.arguments[2]), call.operation).Check(cost));
  }
}

void RunCheckAll(const Call& call) {
  constexpr IntegerRule kCountRule = {"ERR invalid number of limits (must be 1 to 64)", 1, kMaxCheckParts};
  int64_t count = 0;
  if (!ReadInteger(call, call.arguments[1], kCountRule, count)) return;
  if (std::ssize(call.arguments) != 2 + (3 * count)) {
    call.reply.Error(WrongArgumentCount("ratelimit.checkall"));
    return;
  }
  std::array<CheckPart, kMaxCheckParts> room;
  const std::span<CheckPart> parts(room.data(), static_cast<size_t>(count));
  if (!ReadParts(call, parts)) return;

  const CheckAllResult result = CheckAll(parts, call.operation);
  if (result.shortage != Shortage::kNone) {
    call.reply.Error(ShortageError(*result.short_limiter, result.shortage));
    return;
  }
  call.reply.Array(2 + parts.size());
  call.reply.Integer(result.allowed ? 1 : 0);
  call.reply.Integer(result.retry_after_ms);
  for (const CheckPart& part : parts) call.reply.Integers(FieldsOf(part.decision));
}

void RunPeek(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    call.reply.Integers(FieldsOf(Account(*limiter, limiter->Hash(call.arguments[2]), call.operation).Peek()));
  }
}

void RunReset(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    Account(*limiter, limiter->Hash(call.arguments[2]), call.operation).Reset();
    call.reply.Ok();
  }
}

void RunAdjust(const Call& call) {
  constexpr IntegerRule kDeltaRule = {"ERR invalid delta (must be an integer)", std::numeric_limits<int64_t>::min()};
  int64_t delta = 0;
  int64_t age_ms = 0;
  if (!CheckNameAndKey(call) || !ReadInteger(call, call.arguments[3], kDeltaRule, delta) ||
      !ReadIntegerOption(call, 4, "AGE", {.error = "ERR invalid AGE (must be >= 0)"}, age_ms)) {
    return;
  }
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    ReplyWith(call, *limiter,
              Account(*limiter, limiter->Hash(call.arguments[2]), call.operation).Adjust(delta, age_ms));
  }
}

}  // namespace hotkv
