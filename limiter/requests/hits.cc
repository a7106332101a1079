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
    bool spares = false;
    for (size_t i = 0; i < parts_.size(); ++i) {
      RequestPart& part = parts_[i];
      if (!SharesDescriptorWithLast(i)) spares = SharesDescriptorWithLast(i + 1) && DescriptorRefuses(i);
      const Decision decision = Weigh(part);
      const bool runs = part.units < 0 || (part.units > 0 && !(spares && decision.allowed));
      const Failure failure = runs ? Run(part) : Failure::kNone;
      Describe(part, decision, decision.allowed ? failure : UseUp(part, decision));
    }
  }

  void DecideTogether(const UsageRequest& request) {
    // One for each key, with the hits of all its parts.
    absl::InlinedVector<RequestPart, 4> charges;
    for (const RequestPart& part : parts_) {
      if (part.units < 0) Run(part);
      if (part.units <= 0) continue;
      RequestPart* same = FindSameKey(charges, part);
      if (same != nullptr) same->units = SaturatingAdd(same->units, part.units);
      if (same == nullptr) charges.push_back(part);
    }
    CallVerdict verdict;
    for (RequestPart& part : parts_) {
      RequestPart whole = part;
      if (part.units > 0) whole.units = FindSameKey(charges, part)->units;
      part.decision = {Weigh(whole)};
      verdict.Add(part.role, part.decision.allowed || part.is_shadow());
    }
    const auto overflowing = std::ranges::partition(charges, [&](const RequestPart& of) { return Weigh(of).allowed; });
    const std::span fitting(charges.begin(), overflowing.begin());
    const bool allowed = !request.only_weigh && !verdict.refuses(request.has_other_quota);
    // After a failure they are all asked again.
    if (!allowed || fitting.empty() || Note(RunRequest({}, fitting, operation_)) == Failure::kNone) {
      for (RequestPart& charge : overflowing) {
        const Decision decision = Weigh(charge);
        Run(charge);
        charge.failure = UseUp(charge, decision);
      }
    }
    for (RequestPart& part : parts_) {
      const RequestPart* charge = FindSameKey(charges, part);
      Describe(part, part.decision, charge != nullptr ? charge->failure : Failure::kNone);
    }
  }

  RequestResult Result(bool has_other_quota) const {
    CallVerdict verdict;
    for (const RequestPart& part : parts_) verdict.Add(part.role, part.decision.allowed);
    if (verdict.refuses(has_other_quota)) return {};
    return failed_.failure != Failure::kNone ? failed_ : RequestResult{.allowed = true};
  }

 private:
  static RequestPart* FindSameKey(std::span<RequestPart> among, const RequestPart& part) {
    const auto found = std::ranges::find_if(among, [&](const RequestPart& other) {
      return other.limiter == part.limiter && other.key.bytes == part.key.bytes;
    });
    return found != among.end() ? &*found : nullptr;
  }

  bool SharesDescriptorWithLast(size_t i) const {
    return i > 0 && i < parts_.size() && parts_[i].role.descriptor != 0 &&
           parts_[i].role.descriptor == parts_[i - 1].role.descriptor;
  }

  bool DescriptorRefuses(size_t first) const {
    for (size_t i = first; i == first || SharesDescriptorWithLast(i); ++i) {
      if (!parts_[i].is_shadow() && !Weigh(parts_[i]).allowed) return true;
    }
    return false;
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
    return RunRequest({.kind = UsageRequest::Kind::kAdjust}, {&part, 1}, operation_).failure;
  }

  // For hits that do not fit. The part has its answer even if this fails, so that does not fail the request.
  Failure UseUp(const RequestPart& part, const Decision& weighed) {
    // Nobody pays with credits for a refusal.
    const int64_t left = weighed.remaining > 0 ? std::min(weighed.remaining, AccountOf(part).IncludedRoom()) : 0;
    return left > 0 ? Adjust(part, left) : Failure::kNone;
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
    // Other hits have been run, and so counted.
    if (part.units == 0 && !weighed.allowed) account.RecordRefusal(part.RefusalBy(weighed, 0, account.BannedMs() > 0));
    LongDecision& status = part.decision = {{.allowed = weighed.allowed || part.is_shadow(),
                                             .remaining = weighed.allowed ? now.remaining : 0,
                                             .limit = now.limit}};
    const bool asks_for_room = part.units <= 0 && weighed.allowed && !part.is_shadow() && !account.HasEntry();
    part.failure = asks_for_room ? limiter.FindLackOfRoom() : failure;
    if (limiter.facts().has_periods) {
      const Span period = account.CurrentPeriod();
      status.reset_ms = std::max(period.end_ms - operation.now.wall_ms(), account.BannedMs());
      status.own_window_ms = period != limiter.tally().period.span ? period.length_ms() : 0;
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

RequestResult CountHits(const UsageRequest& request, std::span<RequestPart> parts, const Operation& operation) {
  for (RequestPart& part : parts) {
    const AlgorithmFacts& facts = part.limiter->facts();
    if (!facts.takes_checks())
      return RequestResult::Blame(part, facts.holds_only ? Failure::kNeedsHold : Failure::kNeedsThrottle);
  }
  HitCounter counter(parts, operation);
  request.hits == Charging::kAlways ? counter.DecideEachAlone() : counter.DecideTogether(request);
  return counter.Result(request.has_other_quota);
}

}  // namespace hotkv
