#include "limiter/reports/diagnosis.h"

#include "limiter/periods/key_periods.h"
#include "limiter/requests/account.h"

namespace hotkv {
namespace {

Cause FindCause(Account& account, const Decision& decision, int64_t cost, bool shadow) {
  if (decision.retry_after_ms == kNeverFits) return Cause::kLimit;
  if (account.BannedMs() > 0) return Cause::kBan;
  if (!decision.allowed) return account.IsUsedUpFor(cost) ? Cause::kUsage : Cause::kHolds;
  const Failure failure = shadow || account.HasEntry() ? Failure::kNone : account.MakeRoomForKey(0);
  if (failure == Failure::kNone) return Cause::kNone;
  return failure == Failure::kMaxKeys ? Cause::kMaxKeys : Cause::kMaxMemory;
}

std::vector<ClosedUsage> FindClosedUsage(Limiter& limiter, const Key& key, const Operation& operation) {
  std::vector<ClosedUsage> closed;
  const int64_t keep = limiter.policy().keep.value_or(0);
  if (keep == 0) return closed;
  KeyPeriods periods(limiter, key, operation);
  for (const int64_t ago : periods.AgesWithUsage(keep)) {
    const PeriodUsage of = periods.At(ago);
    closed.push_back({of.span.value_or(Span()), of.used, of.limit, std::string(of.plan), of.paid, of.unpaid});
  }
  return closed;
}

}  // namespace

Diagnosis Diagnose(Limiter& limiter, const Key& key, const Probe& probe, const Operation& operation) {
  Diagnosis diagnosis = {.cost = probe.cost,
                         .standing = StandingOf(limiter, key, operation),
                         .denied_lately = limiter.DeniedLately(key, operation.now),
                         .closed = FindClosedUsage(limiter, key, operation),
                         .recorded = IsRecorded(limiter, key, operation),
                         .has_idle_limit = HasIdleLimit(limiter, key, operation)};
  Account account(limiter, key, operation);
  if (probe.limit) account.UseLimit(*probe.limit);
  diagnosis.decision = account.Weigh(probe.cost);
  diagnosis.cause = FindCause(account, diagnosis.decision, probe.cost, limiter.policy().shadow);
  if (diagnosis.cause == Cause::kUsage && !limiter.policy().ban_ms.empty()) diagnosis.new_ban_ms = account.NextBanMs();
  return diagnosis;
}

bool IsRecorded(Limiter& limiter, const Key& key, const Operation& operation) {
  Account account(limiter, key, operation);
  return account.IsInUse() || limiter.HasSubscription(key) || !limiter.PlanOf(key).empty() ||
         limiter.OverrideOf(key, account.now_us()) != nullptr || !FindClosedUsage(limiter, key, operation).empty() ||
         limiter.DeniedLately(key, operation.now) > 0;
}

bool HasIdleLimit(Limiter& limiter, const Key& key, const Operation& operation) {
  if (limiter.OverrideOf(key, operation.now.steady_us) == nullptr && limiter.PlanOf(key).empty()) return false;
  return !Account(limiter, key, operation).IsInUse() && limiter.DeniedLately(key, operation.now) == 0;
}

}  // namespace hotkv
