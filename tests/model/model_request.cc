#include "tests/model/model_request.h"

#include <algorithm>
#include <set>
#include <vector>

#include "tests/model/values.h"

namespace hotkv {
namespace {

// One limiter and key of a request.
class ModelPart {
 public:
  ModelPart(const ModelCommand& command, const ModelCommand::Target& target, ModelLimiter& limiter)
      : command_(command),
        limiter_(limiter),
        key_(target.key),
        units_(target.units),
        receipt_(limiter.receipts.Find(key_, command.id)),
        hold_(limiter.holds.Find(key_, command.id)),
        before_(Decide()) {}

  std::optional<Answer> FindError() const {
    const bool takes_holds = Is(ModelCommand::Verb::kHold) || Is(ModelCommand::Verb::kSettle);
    if (IsConcurrency(policy()) && !takes_holds) return kOnlyHolds;
    if (command_.max_wait_ms && !IsBucket(policy())) return kOnlyBucketsPace;
    if (receipt_ && (receipt_->units != units_ || Is(ModelCommand::Verb::kHold))) return kIdWasUsed;
    if (hold_ && !takes_holds) return kIdBelongsToHold;
    return std::nullopt;
  }

  bool Refuses() const { return !Fits() && !policy().shadow; }
  void CountDenial() {
    limiter_.Count(&Totals::denied, units_ - held());
    if (!EarnsBan()) return;
    limiter_.StartBan(key_);
    before_[kRetryAfter] = std::max(before_[kRetryAfter], limiter_.BannedMs(key_));
  }

  // Whether it would put its key in use.
  bool NeedsKey() const {
    if (receipt_ || !Fits()) return false;
    return Is(ModelCommand::Verb::kHold) || (units_ > 0 && !IsConcurrency(policy()));
  }

  // For a request that no part refuses.
  void Commit() {
    if (receipt_) return;
    if (!Fits()) return CountDenial();
    if (policy().shadow && NeedsKey() && !limiter_.HasRoomFor({key_})) return;
    if (Is(ModelCommand::Verb::kHold)) return Hold();
    if (Is(ModelCommand::Verb::kSettle)) return Settle();
    if (Is(ModelCommand::Verb::kAdjust)) return Adjust();
    Check();
  }

  // The verdict and `current` date from before the request, and the rest from now.
  Answer Reply() const {
    Answer decision = limiter_.Weigh(key_, 1);
    if (Asks()) {
      for (const Field field : {kAllowed, kRetryAfter, kCurrent}) decision[field] = before_[field];
    }
    return Is(ModelCommand::Verb::kCheck) ? limiter_.ShortReply(key_, decision) : limiter_.Reply(decision);
  }

  const ModelLimiter& limiter() const { return limiter_; }
  const std::string& key() const { return key_; }

 private:
  Answer Decide() const {
    Answer decision = limiter_.Weigh(key_, Asks() ? units_ : 0, Is(ModelCommand::Verb::kHold) ? held() : 0);
    if (const std::optional<int64_t> wait_ms = WaitIfAllowedAnyway()) {
      decision[kAllowed] = 1;
      decision[kRetryAfter] = *wait_ms;
    }
    return decision;
  }

  // Empty unless the part is allowed even if its cost does not fit now.
  std::optional<int64_t> WaitIfAllowedAnyway() const {
    if (!Asks()) return 0;
    if (receipt_) return limiter_.MsUntil(receipt_->turn_us);
    if (hold_ && units_ <= hold_->units) return 0;
    if (!MayWaitForTurn()) return std::nullopt;
    const std::optional<int64_t> turn_ms = limiter_.WaitWithHolds(key_, units_);
    if (!turn_ms || *turn_ms > *command_.max_wait_ms) return std::nullopt;
    return policy().shadow ? 0 : *turn_ms;
  }

  bool MayWaitForTurn() const {
    // Usage cannot pass 2^63-1, so a turn beyond that could not be charged.
    return command_.max_wait_ms && limiter_.BannedMs(key_) == 0 &&
           Wide{limiter_.usage.Used(key_)} + units_ <= kMaxInteger;
  }

  bool EarnsBan() const {
    const int64_t limit = limiter_.usage.LimitOf(key_);
    if (policy().ban_ms.empty() || limiter_.BannedMs(key_) > 0 || units_ == 0 || units_ > limit) return false;
    const int64_t wait_without_holds_ms = limiter_.usage.WaitUntilAtMost(key_, limit - units_);
    return wait_without_holds_ms > (MayWaitForTurn() ? command_.max_wait_ms.value_or(0) : 0);
  }

  void Check() {
    if (units_ == 0) return;
    limiter_.usage.Charge(key_, units_);
    limiter_.Count(&Totals::allowed, units_);
    LeaveReceipt(before_[kRetryAfter]);
  }

  void Adjust() {
    if (units_ > 0) limiter_.Count(&Totals::charged, limiter_.usage.Charge(key_, units_));
    if (units_ < 0) limiter_.Count(&Totals::refunded, limiter_.usage.Refund(key_, -Wide{units_}, command_.age_ms));
    LeaveReceipt(0);
  }

  void Hold() {
    const bool concurrency = IsConcurrency(policy());
    const int64_t ttl_ms = concurrency ? std::min(command_.ttl_ms, policy().window_ms) : command_.ttl_ms;
    limiter_.holds.Put(key_, command_.id, {.units = units_, .until_us = After(ttl_ms)});
    if (units_ > held()) limiter_.Count(&Totals::allowed, units_ - held());
    if (units_ < held() && !concurrency) limiter_.Count(&Totals::refunded, held() - units_);
  }

  void Settle() {
    limiter_.holds.End(key_, command_.id);
    if (IsConcurrency(policy())) return;
    const int64_t charged = limiter_.usage.Charge(key_, units_);
    if (charged > held()) limiter_.Count(&Totals::charged, charged - held());
    if (units_ < held()) limiter_.Count(&Totals::refunded, held() - units_);
    LeaveReceipt(0);
  }

  void LeaveReceipt(int64_t wait_ms) {
    if (command_.id.empty()) return;
    const int64_t remember_ms = policy().remember_ms == 0 ? kMinute : policy().remember_ms;
    limiter_.receipts.Put(
        key_, command_.id,
        {.units = units_, .until_us = After(wait_ms + remember_ms), .turn_us = wait_ms > 0 ? After(wait_ms) : 0});
  }

  bool Is(ModelCommand::Verb verb) const { return command_.verb == verb; }
  bool Asks() const { return !Is(ModelCommand::Verb::kAdjust) && !Is(ModelCommand::Verb::kSettle); }
  bool Fits() const { return before_[kAllowed] == 1; }
  int64_t After(int64_t ms) const { return command_.now.steady_us + (ms * 1000); }
  int64_t held() const { return hold_ ? hold_->units : 0; }
  const Policy& policy() const { return limiter_.policy(); }

  const ModelCommand& command_;
  ModelLimiter& limiter_;
  std::string key_;
  int64_t units_;
  // What the id had before the request. A receipt that is no error makes this part a repeat.
  std::optional<ModelRecords::Record> receipt_;
  std::optional<ModelRecords::Record> hold_;
  Answer before_;
};

bool HasRoomForAll(const std::vector<ModelPart>& parts) {
  std::map<const ModelLimiter*, std::set<std::string>> keys;
  for (const ModelPart& part : parts) {
    if (part.NeedsKey() && !part.limiter().policy().shadow) keys[&part.limiter()].insert(part.key());
  }
  return std::ranges::all_of(keys, [](const auto& of) { return of.first->HasRoomFor(of.second); });
}

Answer ReplyTo(const ModelCommand& command, const std::vector<ModelPart>& parts, bool allowed) {
  Answer answer;
  std::set<int64_t> waits;
  for (const ModelPart& part : parts) {
    const Answer decision = part.Reply();
    answer.insert(answer.end(), decision.begin(), decision.end());
    if (allowed || part.Refuses()) waits.insert(decision[kRetryAfter]);
  }
  if (command.verb == ModelCommand::Verb::kCheckAll || command.verb == ModelCommand::Verb::kHold) {
    answer.insert(answer.begin(), {allowed ? 1 : 0, waits.contains(-1) ? -1 : *waits.rbegin()});
  }
  return answer;
}

}  // namespace

Answer RunModelRequest(const ModelCommand& command, std::map<std::string, ModelLimiter>& limiters) {
  std::vector<ModelPart> parts;
  for (const ModelCommand::Target& target : command.targets) {
    const ModelPart& part = parts.emplace_back(command, target, limiters.at(target.name));
    if (const std::optional<Answer> error = part.FindError()) return *error;
  }
  const bool allowed = std::ranges::none_of(parts, &ModelPart::Refuses);
  if (allowed && !HasRoomForAll(parts)) return kNoRoom;
  for (ModelPart& part : parts) {
    if (allowed) part.Commit();
    if (part.Refuses()) part.CountDenial();
  }
  return ReplyTo(command, parts, allowed);
}

}  // namespace hotkv
