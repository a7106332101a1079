#include "limiter/check_all.h"

#include <algorithm>

namespace hotkv {
namespace {

bool Enforces(const CheckPart& part) { return !part.limiter->policy().shadow; }

const Operation& OperationOf(const CheckPart& part, const Operation& operation) {
  return part.own_operation != nullptr ? *part.own_operation : operation;
}

// A key with nothing in use counts as new even if it has an entry, which making room for another part may sweep away.
bool NeedsRoom(const CheckPart& part) { return Enforces(part) && part.cost > 0 && part.decision.current == 0; }

CheckAllResult Refuse(std::span<CheckPart> parts, const Operation& operation) {
  CheckAllResult result;
  for (CheckPart& part : parts) {
    if (!Enforces(part)) part.decision.Allow();
    if (part.decision.allowed) continue;
    part.limiter->CountDenial(part.key, part.cost, OperationOf(part, operation));
    const bool never = result.retry_after_ms == kNeverFits || part.decision.retry_after_ms == kNeverFits;
    result.retry_after_ms = never ? kNeverFits : std::max(result.retry_after_ms, part.decision.retry_after_ms);
  }
  return result;
}

}  // namespace

CheckAllResult CheckAll(std::span<CheckPart> parts, const Operation& operation) {
  for (CheckPart& part : parts) part.decision = part.limiter->Weigh(part.key, part.cost, OperationOf(part, operation));
  if (std::ranges::any_of(parts, [](const CheckPart& part) { return Enforces(part) && !part.decision.allowed; })) {
    return Refuse(parts, operation);
  }

  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (!NeedsRoom(*part)) continue;
    const auto pending = static_cast<size_t>(std::count_if(parts.begin(), part, [part](const CheckPart& earlier) {
      return earlier.limiter == part->limiter && NeedsRoom(earlier);
    }));
    const Shortage shortage = part->limiter->MakeRoom(part->key, pending, OperationOf(*part, operation));
    if (shortage != Shortage::kNone) {
      return {.shortage = shortage, .short_limiter = part->limiter};
    }
  }

  for (CheckPart& part : parts) {
    const Decision decision = part.limiter->CheckWithRoom(part.key, part.cost, OperationOf(part, operation));
    const LongDecision after = part.limiter->Weigh(part.key, 0, OperationOf(part, operation));
    part.decision = {decision, after.next_ms, after.reset_ms};
  }
  return {.allowed = true};
}

}  // namespace hotkv
