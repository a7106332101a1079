// The commands that decide on a key's usage, or change it.
#include <absl/container/inlined_vector.h>

#include <limits>

#include "daemon/commands/checks.h"
#include "daemon/commands/decision_fields.h"
#include "daemon/commands/handlers.h"
#include "limiter/base/text.h"
#include "limiter/requests/account.h"
#include "limiter/requests/request.h"

namespace hotkv {
namespace {

using RequestKind = UsageRequest::Kind;
using RequestParts = absl::InlinedVector<RequestPart, 4>;

[[gnu::noinline]] void ReplyWithFailure(const Call& call, const Limiter& limiter, Failure failure) {
  call.reply.Error(ExplainFailure(limiter, failure));
}

template <typename AnyDecision>
void ReplyWith(const Call& call, const Limiter& limiter, const OrFailure<AnyDecision>& result) {
  if (result.failure == Failure::kNone) {
    call.reply.Integers(FieldsOf(result.value));
  } else {
    ReplyWithFailure(call, limiter, result.failure);
  }
}

bool ReadId(const Call& call, std::string_view text, UsageRequest& request) {
  request.id = text;
  return CheckId(call, text);
}

bool ReadCheckOptions(const Call& call, int64_t& cost, UsageRequest& request) {
  const auto read_option = [&](size_t at) {
    if (IsOption(call, at, "COST")) return ReadInteger(call, call.arguments[at + 1], {.error = kInvalidCost}, cost);
    if (IsOption(call, at, "ID")) return ReadId(call, call.arguments[at + 1], request);
    return Require(call, IsOption(call, at, "MAXWAIT"), kSyntaxError) &&
           ReadTime(call, call.arguments[at + 1], "MAXWAIT", 0, request.max_wait_ms.emplace());
  };
  for (size_t at = 3; at < call.arguments.size(); at += 2) {
    if (!read_option(at)) return false;
  }
  return true;
}

// Apart from RunCheck, so that a check without options sets up nothing for them.
[[gnu::noinline, gnu::flatten]] void RunCheckWithOptions(const Call& call) {
  int64_t cost = 1;
  UsageRequest request = {.short_decision = true};
  if (!ReadCheckOptions(call, cost, request)) return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  const Key key = limiter->Hash(call.arguments[2]);
  if (request.id.empty() && !request.max_wait_ms) {
    return ReplyWith(call, *limiter, Account(*limiter, key, call.operation).Check(cost));
  }
  const auto [decision, failure] = RunRequest(request, {limiter, key, cost}, call.operation);
  ReplyWith(call, *limiter, OrFailure<Decision>{decision, failure});
}

// Of a command that has `n name key units ...` among its arguments.
class PartWords {
 public:
  PartWords(const Call& call, std::string_view command, size_t count_at)
      : call_(call), command_(command), first_(count_at + 1) {}

  // Checks the count and the parts. `may_follow` arguments may stand behind them, or else none.
  bool Read(std::string_view units_error, size_t may_follow = 0) {
    int64_t count = 0;
    if (!ReadInteger(call_, call_.arguments[first_ - 1], kPartCountRule, count)) return false;
    parts_.resize(static_cast<size_t>(count));
    if (call_.arguments.size() != end() && call_.arguments.size() != end() + may_follow) {
      call_.reply.Error(WrongArgumentCount(command_));
      return false;
    }
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (!CheckName(call_, name(i)) || !CheckKey(call_, key(i)) || !CheckNotGivenBefore(i) ||
          !ReadInteger(call_, call_.arguments[first_ + (3 * i) + 2], {.error = units_error}, parts_[i].units)) {
        return false;
      }
    }
    return true;
  }

  // The place of the first argument behind the parts.
  size_t end() const { return first_ + (3 * parts_.size()); }

  // Finds the limiters, runs the request, and replies.
  void Run(const UsageRequest& request) {
    for (size_t i = 0; i < parts_.size(); ++i) {
      Limiter* limiter = call_.catalog.Find(name(i));
      if (limiter == nullptr) {
        if (Passed(FindEarlyFailure(request, {parts_.data(), i}, call_.operation))) call_.reply.Error(kLimiterNotFound);
        return;
      }
      parts_[i].limiter = limiter;
      parts_[i].key = limiter->Hash(key(i));
      parts_[i].own_operation = call_.catalog.OwnOperation(*limiter);
    }
    const RequestResult result = RunRequest(request, parts_, call_.operation);
    if (!Passed(result)) return;
    const bool asks = request.kind != RequestKind::kSettle;
    call_.reply.Array((asks ? 2 : 0) + parts_.size());
    if (asks) {
      call_.reply.Integer(result.allowed ? 1 : 0);
      call_.reply.Integer(result.retry_after_ms);
    }
    for (const RequestPart& part : parts_) call_.reply.Integers(FieldsOf(part.decision));
  }

 private:
  std::string_view name(size_t part) const { return call_.arguments[first_ + (3 * part)]; }
  std::string_view key(size_t part) const { return call_.arguments[first_ + (3 * part) + 1]; }

  bool CheckNotGivenBefore(size_t part) const {
    for (size_t earlier = 0; earlier < part; ++earlier) {
      if (name(earlier) != name(part) || key(earlier) != key(part)) continue;
      call_.reply.Error("ERR limiter " + Quoted(name(part)) + " and key " + Quoted(key(part)) + " are given twice");
      return false;
    }
    return true;
  }

  bool Passed(const RequestResult& result) const {
    if (result.failure != Failure::kNone) ReplyWithFailure(call_, *result.failed_limiter, result.failure);
    return result.failure == Failure::kNone;
  }

  const Call& call_;
  std::string_view command_;
  size_t first_;
  RequestParts parts_;
};

std::string DescribeUsage(Account& account) {
  return "used " + std::to_string(account.Used()) + ", held " + std::to_string(account.held().units) + ", banned_ms " +
         std::to_string(account.BannedMs());
}

}  // namespace

[[gnu::flatten]] void RunCheck(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  if (call.arguments.size() > 3) return RunCheckWithOptions(call);
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    ReplyWith(call, *limiter, Account(*limiter, limiter->Hash(call.arguments[2]), call.operation).Check(1));
  }
}

[[gnu::flatten]] void RunCheckAll(const Call& call) {
  const Arguments arguments = call.arguments;
  const bool may_have_id = IsOption(call, arguments.size() - 2, "ID");
  UsageRequest request;
  PartWords parts(call, "ratelimit.checkall", 1);
  if (!parts.Read(kInvalidCost, may_have_id ? 2 : 0)) return;
  if (parts.end() == arguments.size() || ReadId(call, arguments.back(), request)) parts.Run(request);
}

[[gnu::flatten]] void RunHold(const Call& call) {
  UsageRequest request = {.kind = RequestKind::kHold};
  PartWords parts(call, "ratelimit.hold", 3);
  if (ReadId(call, call.arguments[1], request) && ReadTime(call, call.arguments[2], "ttl", 1, request.ttl_ms) &&
      parts.Read(kInvalidCost)) {
    parts.Run(request);
  }
}

[[gnu::flatten]] void RunSettle(const Call& call) {
  UsageRequest request = {.kind = RequestKind::kSettle};
  PartWords parts(call, "ratelimit.settle", 2);
  if (ReadId(call, call.arguments[1], request) && parts.Read("ERR invalid units (must be >= 0)")) parts.Run(request);
}

void RunPeek(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    call.reply.Integers(FieldsOf(Account(*limiter, limiter->Hash(call.arguments[2]), call.operation).Peek()));
  }
}

void RunReset(const Call& call) {
  if (!CheckNameAndKey(call)) return;
  Limiter* limiter = FindLimiter(call, call.arguments[1]);
  if (limiter == nullptr) return;
  Account account(*limiter, limiter->Hash(call.arguments[2]), call.operation);
  const bool is_audited = call.auditor != nullptr && IsResetAudited(call.auditor->role(), limiter->policy());
  const std::string before = is_audited ? DescribeUsage(account) : "";
  account.Reset();
  if (is_audited) {
    call.Audit({.action = "RESET",
                .name = limiter->name(),
                .key = call.arguments[2],
                .before = before,
                .after = DescribeUsage(account)});
  }
  call.reply.Ok();
}

void RunAdjust(const Call& call) {
  constexpr IntegerRule kDeltaRule = {"ERR invalid delta (must be an integer)", std::numeric_limits<int64_t>::min()};
  constexpr IntegerRule kAgeRule = {.error = "ERR invalid AGE (must be >= 0)"};
  UsageRequest request = {.kind = RequestKind::kAdjust};
  int64_t delta = 0;
  if (!CheckNameAndKey(call) || !ReadInteger(call, call.arguments[3], kDeltaRule, delta)) return;
  const auto read_option = [&](size_t at) {
    if (IsOption(call, at, "ID")) return ReadId(call, call.arguments[at + 1], request);
    return Require(call, IsOption(call, at, "AGE"), kSyntaxError) &&
           ReadInteger(call, call.arguments[at + 1], kAgeRule, request.age_ms);
  };
  for (size_t at = 4; at < call.arguments.size(); at += 2) {
    if (!read_option(at)) return;
  }
  if (Limiter* limiter = FindLimiter(call, call.arguments[1])) {
    ReplyWith(call, *limiter, RunRequest(request, {limiter, limiter->Hash(call.arguments[2]), delta}, call.operation));
  }
}

}  // namespace hotkv
