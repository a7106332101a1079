#include "limiter/check_all.h"

#include <algorithm>

#include "limiter/account.h"

namespace hotkv {
namespace {

bool Enforces(const CheckPart& part) { return !part.limiter->policy().shadow; }

Account AccountOf(const CheckPart& part, const Operation& operation) {
  return {*part.limiter, part.key, part.own_operation != nullptr ? *part.own_operation : operation};
}

// A key with nothing in use counts as new even if it has an entry, which making room for another part may sweep away.
bool NeedsRoom(const CheckPart& part) { return Enforces(part) && part.cost > 0 && part.decision.current == 0; }

CheckAllResult Refuse(std::span<CheckPart> parts, const Operation& operation) {
  CheckAllResult result;
  for (CheckPart& part : parts) {
    if (!Enforces(part)) part.decision.Allow();
    if (part.decision.allowed) continue;
    AccountOf(part, operation).CountDenial(part.cost);
    const bool never = result.retry_after_ms == kNeverFits || part.decision.retry_after_ms == kNeverFits;
    result.retry_after_ms = never ? kNeverFits : std::max(result.retry_after_ms, part.decision.retry_after_ms);
  }
  return result;
}

}  // namespace

CheckAllResult CheckAll(std::span<CheckPart> parts, const Operation& operation) {
  HOTKV_ASSERT(!parts.empty() && parts.size() <= kMaxCheckParts);
  for (CheckPart& part : parts) part.decision = AccountOf(part, operation).Weigh(part.cost);
  if (std::ranges::any_of(parts, [](const CheckPart& part) { return Enforces(part) && !part.decision.allowed; })) {
    return Refuse(parts, operation);
  }

  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (!NeedsRoom(*part)) continue;
    const auto pending = static_cast<size_t>(std::count_if(parts.begin(), part, [part](const CheckPart& earlier) {
      return earlier.limiter == part->limiter && NeedsRoom(earlier);
    }));
    const Shortage shortage = AccountOf(*part, operation).MakeRoom(pending);
    if (shortage != Shortage::kNone) {
      return {.shortage = shortage, .short_limiter = part->limiter};
    }
  }

  for (CheckPart& part : parts) {
    const Decision decision = AccountOf(part, operation).CheckWithRoom(part.cost);
    const LongDecision after = AccountOf(part, operation).Weigh(0);
    part.decision = {decision, after.next_ms, after.reset_ms};
  }
  return {.allowed = true};
}

}  // namespace hotkv
