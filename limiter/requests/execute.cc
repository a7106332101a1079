#include <algorithm>
#include <vector>

#include "limiter/limits/limit_editor.h"
#include "limiter/requests/account.h"
#include "limiter/requests/hits.h"
#include "limiter/requests/tickets.h"

namespace hotkv {
namespace {

RequestResult FindPartWithoutRoom(std::span<RequestPart> parts, const Operation& operation) {
  std::vector<const Limiter*> gaining_a_key;
  for (RequestPart& part : parts) {
    Account account(*part.limiter, part.key, part.OperationOr(operation));
    if (part.limiter->policy().shadow || part.units == 0 || account.IsInUse()) continue;
    const Failure failure =
        account.MakeRoomForKey(static_cast<size_t>(std::ranges::count(gaining_a_key, part.limiter)));
    if (failure != Failure::kNone) return RequestResult::Blame(part, failure);
    gaining_a_key.push_back(part.limiter);
  }
  return {};
}

RequestResult WeighRequest(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation) {
  // This leaves each part with its decision.
  RequestResult result = FindEarlyFailure(request, parts, operation);
  if (result.failure != Failure::kNone) return result;
  result.allowed = true;
  for (RequestPart& part : parts) {
    part.decision = Account(*part.limiter, part.key, part.OperationOr(operation)).WithWaits(part.decision);
    if (part.limiter->policy().shadow) continue;
    result = {result.allowed && part.decision.allowed, LongerWait(result.retry_after_ms, part.decision.retry_after_ms)};
  }
  const RequestResult lack = result.allowed ? FindPartWithoutRoom(parts, operation) : RequestResult();
  return lack.failure == Failure::kNone ? result : lack;
}

// Where the key is not put on the plan, it is lent its limit.
[[gnu::noinline]] void FollowPlan(const UsageRequest& request, RequestPart& part, const Operation& operation) {
  Limiter& limiter = *part.limiter;
  if (!request.only_weigh && LimitEditor(limiter, part.OperationOr(operation)).TakeRequestedPlan(part.key, part.plan))
    return;
  if (const Plan* plan = limiter.policy().FindPlan(part.plan)) {
    part.limit = plan->limit;
  } else if (!limiter.PlanOf(part.key).empty()) {
    part.limit = limiter.policy().limit;
  }
}

}  // namespace

RequestResult Execute(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation) {
  if (request.ticket) return RunWithTicket(request, parts, operation);
  if (request.hits) return CountHits(request, parts, operation);
  for (RequestPart& part : parts) {
    if (!part.plan.empty()) FollowPlan(request, part, operation);
  }
  const RequestResult result =
      request.only_weigh ? WeighRequest(request, parts, operation) : RunRequest(request, parts, operation);
  for (RequestPart& part : parts) {
    if (!part.limiter->ScheduleOf(part.key)) continue;
    part.decision.own_window_ms =
        Account(*part.limiter, part.key, part.OperationOr(operation)).CurrentPeriod().length_ms();
  }
  return result;
}

}  // namespace hotkv
