#include "limiter/requests/request.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "limiter/requests/account.h"

namespace hotkv {
namespace {

// Takes one part through a request, in the order of its public methods.
class PartRunner {
 public:
  PartRunner(const UsageRequest& request, RequestPart& part, const Operation& operation)
      : request_(part.own_request != nullptr ? *part.own_request : request),
        part_(part),
        facts_(FactsOf(policy().algorithm)),
        account_(*part.limiter, part.key, part.OperationOr(operation)) {
    if (part.limit) account_.UseLimit(*part.limit);
  }

  // Looks the id up, and weighs the part. It changes nothing.
  Failure Inspect() {
    if (facts_.holds_only && !takes_holds()) return Failure::kNeedsHold;
    if (facts_.rate_in_request) return Failure::kNeedsThrottle;
    if (request_.max_wait_ms && !facts_.paces) return Failure::kCannotPace;
    if (const Failure failure = request_.id.empty() ? Failure::kNone : LookUpId(); failure != Failure::kNone) {
      return failure;
    }
    if (asks()) Weigh();
    return Failure::kNone;
  }

  bool enforces() const { return !policy().shadow; }
  bool refuses() const { return enforces() && !fits(); }
  void CountDenial() {
    account_.CountDenial(part_.RefusalBy(part_.decision, growth(), banned_));
    if (const int64_t ban_ms = EarnsBan() ? account_.StartBan() : 0; ban_ms > 0) part_.decision.Ban(ban_ms);
  }

  // With other parts, a key with nothing in use is new even if it has an entry: their search for room may free it.
  bool AddsKey(bool alone) {
    const bool takes_units = Is(Kind::kHold) || (part_.units > 0 && !facts_.holds_only);
    return takes_units && !repeat_ && !old_hold_ && !(alone ? account_.HasEntry() : account_.IsInUse());
  }

  // If so, it does not matter which of the parts add a key, and that saves a look-up for each.
  bool HasRoomForKeys(size_t count) const { return limiter()->FindLackOfRoom(count - 1) == Failure::kNone; }

  // `keys_before` other parts will add a key to the same limiter.
  Failure MakeRoom(bool adds_key, size_t keys_before) {
    const Failure failure = adds_key ? account_.MakeRoomForKey(keys_before) : Failure::kNone;
    // A receipt takes less than the hold that it replaces.
    if (failure != Failure::kNone || old_hold_ || (!Is(Kind::kHold) && !leaves_receipt())) return failure;
    if (Is(Kind::kHold) && HasMostHolds()) return Failure::kTooManyHolds;
    return account_.MakeRoomForId();
  }

  void Commit() {
    if (repeat_) return;
    // A shadow acts as if it were enforcing, but must never turn a request away.
    if (!fits()) return CountDenial();
    if (!enforces() && MakeRoom(AddsKey(/*alone=*/true), 0) != Failure::kNone) return;
    switch (request_.kind) {
      case Kind::kCheck:
        if (part_.units > 0) account_.Count(&Totals::allowed, Charge());
        break;
      case Kind::kAdjust:
        Adjust();
        break;
      case Kind::kHold:
        Hold();
        break;
      case Kind::kSettle:
        Settle();
        break;
    }
    if (leaves_receipt()) LeaveReceipt();
    if (asks()) {
      Decision& decision = part_.decision;
      // An old hold cannot be added to `remaining`, which may have stopped at 0.
      decision.remaining =
          old_hold_ ? account_.Decide(0).remaining : std::max<int64_t>(0, decision.remaining - part_.units);
    }
  }

  // Completes the decision, whether or not the part was committed.
  const LongDecision& Finish() {
    LongDecision& decision = part_.decision;
    if (!asks()) return decision = account_.LongPeek();
    if (!enforces()) decision.Allow();
    if (!request_.short_decision) return decision = account_.WithWaits(decision);
    account_.ToShortDecision(decision);
    return decision;
  }

  const Limiter* limiter() const { return part_.limiter; }
  RequestResult BlameForLackOfRoom(Failure failure) {
    if (asks() && !part_.has_fallback()) account_.RecordLackOfRoom(part_.units);
    return RequestResult::Blame(part_, failure);
  }

 private:
  using Kind = UsageRequest::Kind;

  bool Is(Kind kind) const { return request_.kind == kind; }
  bool asks() const { return Is(Kind::kCheck) || Is(Kind::kHold); }
  bool takes_holds() const { return Is(Kind::kHold) || Is(Kind::kSettle); }
  bool fits() const { return !asks() || part_.decision.allowed; }
  bool leaves_receipt() const {
    if (request_.id.empty() || repeat_ || Is(Kind::kHold) || facts_.holds_only) return false;
    return !Is(Kind::kCheck) || part_.units > 0 || part_.ticketed;
  }
  // Negative if the part takes less than its hold did.
  int64_t growth() const { return part_.units - old_hold_.value_or(0); }
  const Policy& policy() const { return part_.limiter->policy(); }

  bool HasMostHolds() {
    return part_.limiter->hold_count() >= SideTable::kMaxHoldsPerKey &&
           account_.held().count >= SideTable::kMaxHoldsPerKey;
  }

  Failure LookUpId() {
    id_ = account_.HashOf(request_.id);
    if (const SideTable::Receipt* receipt = account_.FindReceipt(id_)) {
      repeat_ = true;
      wait_ms_ = DivideRoundingUp<int64_t>(std::max<int64_t>(0, receipt->turn_us - account_.now_us()), 1000);
      return Is(Kind::kHold) || receipt->units != part_.units ? Failure::kIdUsed : Failure::kNone;
    }
    old_hold_ = account_.FindHold(id_);
    return old_hold_ && !takes_holds() ? Failure::kIdOfHold : Failure::kNone;
  }

  void Weigh() {
    Decision& decision = part_.decision;
    decision = account_.Decide(part_.units, old_hold_.value_or(0));
    bool allowed = decision.allowed || repeat_ || (old_hold_ && growth() <= 0);
    banned_ = !decision.allowed && account_.BannedMs() > 0;
    if (!allowed && !banned_ && request_.max_wait_ms) {
      const std::optional<int64_t> wait_ms = account_.WaitForTurn(part_.units, account_.held().units);
      allowed = wait_ms && *wait_ms <= *request_.max_wait_ms;
      if (allowed && enforces()) wait_ms_ = *wait_ms;
    }
    if (!allowed) return;
    decision.allowed = true;
    decision.retry_after_ms = wait_ms_;
  }

  // For a part that is refused. It is no fault of the key's if the request could never fit, or only holds are in its
  // way.
  bool EarnsBan() {
    const int64_t cost = part_.units;
    if (policy().ban_ms.empty() || banned_ || cost == 0 || !account_.IsUsedUpFor(cost)) return false;
    const std::optional<int64_t> wait_ms = request_.max_wait_ms ? account_.WaitForTurn(cost, 0) : std::nullopt;
    return !wait_ms || wait_ms > request_.max_wait_ms;
  }

  int64_t Charge() {
    const int64_t added = account_.Charge(part_.units);
    if (!policy().notify.empty()) account_.RecordThresholds(added);
    return added;
  }

  void Adjust() {
    if (part_.units > 0) account_.Count(&Totals::charged, Charge());
    if (part_.units >= 0) return;
    account_.Count(&Totals::refunded, account_.Refund(-std::max(part_.units, -kMaxInteger), request_.age_ms));
  }

  void Hold() {
    const int64_t ttl_ms = facts_.holds_only ? std::min(request_.ttl_ms, policy().window_ms) : request_.ttl_ms;
    account_.Record({SideRecord::Kind::kHold, id_, part_.units, account_.now_us() + (ttl_ms * 1000)});
    if (growth() > 0) account_.Count(&Totals::allowed, growth());
    if (growth() < 0 && !facts_.holds_only) account_.Count(&Totals::refunded, -growth());
  }

  void Settle() {
    if (!facts_.holds_only) {
      const int64_t above_hold = (part_.units > 0 ? Charge() : 0) - old_hold_.value_or(0);
      if (above_hold > 0) account_.Count(&Totals::charged, above_hold);
      if (growth() < 0) account_.Count(&Totals::refunded, -growth());
    }
    if (old_hold_) account_.Record({SideRecord::Kind::kEndOfHold, id_});
  }

  void LeaveReceipt() {
    const int64_t start_us = account_.now_us() + (wait_ms_ * 1000);
    int64_t remember_ms = policy().remember_ms > 0 ? policy().remember_ms : kDefaultRememberMs;
    if (part_.ticketed) remember_ms = request_.ttl_ms;
    account_.Record({.kind = SideRecord::Kind::kReceipt,
                     .id = id_,
                     .units = part_.units,
                     .until_us = start_us + (remember_ms * 1000),
                     .turn_us = wait_ms_ > 0 ? start_us : 0});
  }

  const UsageRequest& request_;
  RequestPart& part_;
  const AlgorithmFacts& facts_;
  Account account_;
  IdHash id_;
  // The part has found its receipt, or else the units of a live hold with its id.
  bool repeat_ = false;
  std::optional<int64_t> old_hold_;
  bool banned_ = false;
  // Until the turn of a paced check.
  int64_t wait_ms_ = 0;
};

using PartRunners = absl::InlinedVector<PartRunner, 4>;

RequestResult InspectAll(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation,
                         PartRunners& runners) {
  runners.reserve(parts.size());
  for (RequestPart& part : parts) {
    const Failure failure = runners.emplace_back(request, part, operation).Inspect();
    if (failure != Failure::kNone) return RequestResult::Blame(part, failure);
  }
  return {};
}

template <size_t kCount>
RequestResult MakeRoomForAll(std::span<PartRunner, kCount> runners) {
  absl::InlinedVector<const Limiter*, 4> gaining_a_key;
  for (PartRunner& runner : runners) {
    if (!runner.enforces()) continue;
    const bool adds_key = !runner.HasRoomForKeys(runners.size()) && runner.AddsKey(/*alone=*/runners.size() == 1);
    const auto keys_before = static_cast<size_t>(std::ranges::count(gaining_a_key, runner.limiter()));
    const Failure failure = runner.MakeRoom(adds_key, keys_before);
    if (failure != Failure::kNone) return runner.BlameForLackOfRoom(failure);
    if (adds_key && runners.size() > 1) gaining_a_key.push_back(runner.limiter());
  }
  return {};
}

// The parts have been inspected. Most requests have one, and with that count known, the loops compile to nothing.
template <size_t kCount>
RequestResult DecideAndCommit(const UsageRequest& request, std::span<PartRunner, kCount> runners) {
  const bool allowed = std::ranges::none_of(runners, &PartRunner::refuses);
  RequestResult result = allowed ? MakeRoomForAll(runners) : RequestResult();
  if (result.failure != Failure::kNone) return result;

  result.allowed = allowed;
  for (PartRunner& runner : runners) {
    const bool refuses = runner.refuses();
    if (allowed) runner.Commit();
    if (refuses) runner.CountDenial();
    const int64_t wait_ms = runner.Finish().retry_after_ms;
    if (refuses || (allowed && request.kind == UsageRequest::Kind::kCheck)) {
      result.retry_after_ms = LongerWait(result.retry_after_ms, wait_ms);
    }
  }
  return result;
}

RequestResult RunOnlyPart(const UsageRequest& request, RequestPart& part, const Operation& operation) {
  PartRunner runner(request, part, operation);
  const Failure failure = runner.Inspect();
  if (failure != Failure::kNone) return RequestResult::Blame(part, failure);
  return DecideAndCommit(request, std::span<PartRunner, 1>(&runner, 1));
}

}  // namespace

RequestResult RunRequest(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation) {
  HOTKV_ASSERT(!parts.empty());
  if (parts.size() == 1) return RunOnlyPart(request, parts.front(), operation);
  PartRunners runners;
  const RequestResult result = InspectAll(request, parts, operation, runners);
  return result.failure != Failure::kNone ? result : DecideAndCommit(request, std::span<PartRunner>(runners));
}

OrFailure<LongDecision> RunRequest(const UsageRequest& request, RequestPart part, const Operation& operation) {
  const Failure failure = RunOnlyPart(request, part, operation).failure;
  return {part.decision, failure};
}

RequestResult FindEarlyFailure(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation) {
  PartRunners runners;
  return InspectAll(request, parts, operation, runners);
}

}  // namespace hotkv
