#include "limiter/reports/diagnosis.h"

#include <algorithm>
#include <functional>
#include <tuple>

#include "limiter/periods/key_periods.h"
#include "limiter/requests/account.h"

namespace hotkv {
namespace {

Cause FindCause(Account& account, const Weighing& weighing, bool shadow) {
  const Decision& decision = weighing.decision;
  if (decision.retry_after_ms == kNeverFits) return Cause::kLimit;
  if (account.BannedMs() > 0) return Cause::kBan;
  if (!decision.allowed) return account.IsUsedUpFor(weighing.cost) ? Cause::kUsage : Cause::kHolds;
  const Failure failure = shadow || account.HasEntry() ? Failure::kNone : account.MakeRoomForKey(0);
  if (failure == Failure::kNone) return Cause::kNone;
  return failure == Failure::kMaxKeys ? Cause::kMaxKeys : Cause::kMaxMemory;
}

std::vector<int64_t> ChooseCosts(const CostsToWeigh& costs, const Diagnosis& diagnosis) {
  if (costs.asked && diagnosis.recorded) return {*costs.asked};
  std::vector<int64_t> chosen = costs.usual;
  const int64_t denied = diagnosis.denials.last_cost;
  if (costs.with_last_denied && denied > 0 && std::ranges::count(chosen, denied) == 0) chosen.push_back(denied);
  return chosen;
}

}  // namespace

Diagnosis Diagnose(Limiter& limiter, const Key& key, const CostsToWeigh& costs, const Operation& operation) {
  Diagnosis diagnosis = {.standing = StandingOf(limiter, key, operation),
                         .denials = limiter.DenialsOf(key, operation.now),
                         .recorded = IsRecorded(limiter, key, operation),
                         .has_idle_limit = HasIdleLimit(limiter, key, operation)};
  Account account(limiter, key, operation);
  if (costs.limit) account.UseLimit(*costs.limit);
  if (limiter.policy().keep > 0) diagnosis.last_period = KeyPeriods(limiter, key, operation).UsageAt(1).used;
  for (const int64_t cost : ChooseCosts(costs, diagnosis)) diagnosis.weighings.push_back({cost, account.Weigh(cost)});
  std::ranges::sort(diagnosis.weighings, std::greater(), [](const Weighing& one) {
    return std::tuple(!one.decision.allowed, one.decision.retry_after_ms != kNeverFits, one.cost);
  });
  diagnosis.cause = FindCause(account, diagnosis.main(), limiter.policy().shadow);
  return diagnosis;
}

bool IsRecorded(Limiter& limiter, const Key& key, const Operation& operation) {
  Account account(limiter, key, operation);
  return account.IsInUse() || limiter.HasSubscription(key) || !limiter.PlanOf(key).empty() ||
         limiter.OverrideOf(key, account.now_us()) != nullptr ||
         (limiter.policy().keep > 0 && KeyPeriods(limiter, key, operation).UsageAt(1).used > 0) ||
         limiter.DenialsOf(key, operation.now).units > 0;
}

bool HasIdleLimit(Limiter& limiter, const Key& key, const Operation& operation) {
  if (limiter.OverrideOf(key, operation.now.steady_us) == nullptr && limiter.PlanOf(key).empty()) return false;
  return !Account(limiter, key, operation).IsInUse() && limiter.DenialsOf(key, operation.now).units == 0;
}

}  // namespace hotkv
