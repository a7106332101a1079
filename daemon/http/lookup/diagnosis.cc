#include "daemon/http/lookup/diagnosis.h"

#include <algorithm>
#include <array>
#include <functional>
#include <tuple>

#include "limiter/account.h"

namespace hotkv::http {
namespace {

Cause FindCause(Account& account, const Weighing& weighing, bool shadow) {
  const Decision& decision = weighing.decision;
  if (decision.retry_after_ms == kNeverFits) return Cause::kLimit;
  if (account.BannedMs() > 0) return Cause::kBan;
  if (!decision.allowed)
    return account.Charged() > decision.limit - weighing.cost.units ? Cause::kUsage : Cause::kHolds;
  const Failure failure = shadow || account.HasEntry() ? Failure::kNone : account.MakeRoomForKey(0);
  if (failure == Failure::kNone) return Cause::kNone;
  return failure == Failure::kMaxKeys ? Cause::kMaxKeys : Cause::kMaxMemory;
}

}  // namespace

std::string_view NameOfCause(Cause cause) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"none", "limit", "ban", "usage", "holds", "max_keys", "max_memory"});
  return kNames.at(static_cast<size_t>(cause));
}

Diagnosis Diagnose(Limiter& limiter, const Key& key, std::span<const Cost> costs, const Operation& operation) {
  Account account(limiter, key, operation);
  Diagnosis diagnosis = {.standing = StandingOf(limiter, key, operation)};
  for (const Cost& cost : costs) diagnosis.weighings.push_back({cost, account.Weigh(cost.units)});
  std::ranges::sort(diagnosis.weighings, std::greater(), [](const Weighing& one) {
    return std::tuple(!one.decision.allowed, one.decision.retry_after_ms != kNeverFits, one.cost.units);
  });
  diagnosis.cause = FindCause(account, diagnosis.main(), limiter.policy().shadow);
  return diagnosis;
}

bool IsRecorded(Limiter& limiter, const Key& key, const Operation& operation) {
  Account account(limiter, key, operation);
  return account.IsInUse() || !limiter.PlanOf(key).empty() || limiter.OverrideOf(key, account.now_us()) != nullptr ||
         (limiter.policy().keep > 0 && account.UsedInClosedPeriod(1) > 0) ||
         limiter.DenialsOf(key, operation.now).units > 0;
}

}  // namespace hotkv::http
