#include "limiter/requests/hits.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "limiter/requests/account.h"

namespace hotkv {
namespace {

class HitCounter {
 public:
  HitCounter(std::span<RequestPart> parts, const Operation& operation) : parts_(parts), operation_(operation) {}

  void DecideEachAlone() {
    for (RequestPart& part : parts_) {
      const Decision decision = Weigh(part);
      Failure failure = part.units != 0 ? Run(part) : Failure::kNone;
      if (!decision.allowed && decision.remaining > 0) failure = Adjust(part, decision.remaining);
      Describe(part, decision, failure);
    }
  }

  void DecideTogether() {
    // One for each key, with the hits of all its parts.
    absl::InlinedVector<RequestPart, 4> charges;
    for (const RequestPart& part : parts_) {
      if (part.units < 0) Run(part);
      if (part.units <= 0) continue;
      RequestPart* same = FindSameKey(charges, part);
      if (same != nullptr) same->units = SaturatingAdd(same->units, part.units);
      if (same == nullptr) charges.push_back(part);
    }
    bool allowed = true;
    for (RequestPart& part : parts_) {
      RequestPart whole = part;
      if (part.units > 0) whole.units = FindSameKey(charges, part)->units;
      part.decision = {Weigh(whole)};
      allowed &= part.decision.allowed || part.limiter->policy().shadow;
    }
    if (allowed && !charges.empty()) Note(RunRequest({}, charges, operation_));
    for (const RequestPart& charge : charges) {
      // This only counts its denial.
      if (!allowed && !Weigh(charge).allowed) Run(charge);
    }
    for (RequestPart& part : parts_) {
      const RequestPart* charge = FindSameKey(charges, part);
      Describe(part, part.decision, charge != nullptr ? charge->failure : Failure::kNone);
    }
  }

  RequestResult Result() const {
    if (!std::ranges::all_of(parts_, &Decision::allowed, &RequestPart::decision)) return {};
    return failed_.failure != Failure::kNone ? failed_ : RequestResult{.allowed = true};
  }

 private:
  static RequestPart* FindSameKey(std::span<RequestPart> among, const RequestPart& part) {
    const auto found = std::ranges::find_if(among, [&](const RequestPart& other) {
      return other.limiter == part.limiter && other.key.bytes == part.key.bytes;
    });
    return found != among.end() ? &*found : nullptr;
  }

  Account AccountOf(const RequestPart& part) const {
    Account account(*part.limiter, part.key, part.OperationOr(operation_));
    if (part.limit) account.UseLimit(*part.limit);
    return account;
  }

  Decision Weigh(const RequestPart& part) const {
    return part.units < 0 ? Decision{.allowed = true} : AccountOf(part).Decide(std::max<int64_t>(1, part.units));
  }

  Failure Run(RequestPart part) {
    if (part.units < 0) return Adjust(part, part.units);
    return Note(RunRequest({.short_decision = true}, {&part, 1}, operation_));
  }

  Failure Adjust(RequestPart part, int64_t delta) {
    part.units = delta;
    return Note(RunRequest({.kind = UsageRequest::Kind::kAdjust}, {&part, 1}, operation_));
  }

  Failure Note(const RequestResult& result) {
    if (failed_.failure == Failure::kNone) failed_ = result;
    return result.failure;
  }

  // `weighed` is from before the part was charged.
  void Describe(RequestPart& part, Decision weighed, Failure failure) const {
    Limiter& limiter = *part.limiter;
    const Operation& operation = part.OperationOr(operation_);
    Account account = AccountOf(part);
    const Decision now = account.Decide(1);
    LongDecision& status = part.decision = {{.allowed = weighed.allowed || limiter.policy().shadow,
                                             .remaining = weighed.allowed ? now.remaining : 0,
                                             .limit = now.limit}};
    const bool asks_for_room = part.units <= 0 && weighed.allowed && !limiter.policy().shadow && !account.HasEntry();
    part.failure = asks_for_room ? limiter.FindLackOfRoom() : failure;
    if (limiter.facts().has_periods) {
      status.reset_ms = std::max(limiter.tally().period.span.end_ms - operation.now.wall_ms(), account.BannedMs());
    } else {
      const int64_t wait_ms = weighed.allowed ? 0 : account.Decide(std::max<int64_t>(1, part.units)).retry_after_ms;
      status.reset_ms = wait_ms > 0 ? wait_ms : account.WithWaits(now).reset_ms;
    }
  }

  std::span<RequestPart> parts_;
  const Operation& operation_;
  // The first failure, if there was one.
  RequestResult failed_;
};

}  // namespace

RequestResult CountHits(Charging charging, std::span<RequestPart> parts, const Operation& operation) {
  HOTKV_ASSERT(parts.size() <= kMaxParts);
  for (RequestPart& part : parts) {
    const AlgorithmFacts& facts = part.limiter->facts();
    if (!facts.takes_checks())
      return RequestResult::Blame(part, facts.holds_only ? Failure::kNeedsHold : Failure::kNeedsThrottle);
  }
  HitCounter counter(parts, operation);
  charging == Charging::kAlways ? counter.DecideEachAlone() : counter.DecideTogether();
  return counter.Result();
}

}  // namespace hotkv
