#include "daemon/backend/ledger.h"

#include <algorithm>
#include <utility>

#include "daemon/commands/checks.h"
#include "limiter/base/text.h"
#include "limiter/requests/hits.h"

namespace hotkv {

using rules::Fault;
using rules::OnError;

void Ledger::Begin(const UsageRequest& request, OnError on_error, std::span<RequestPart> parts) {
  // A reload must not change how the answers that are on their way are read.
  if (empty()) request_ = request;
  on_error_ = on_error;
  of_parts_.clear();
  for (Entry& entry : entries_) entry.part = nullptr;
  for (RequestPart& part : parts) {
    auto entry = std::ranges::find_if(entries_, [&](const Entry& of) {
      return of.part == nullptr && of.limiter == part.limiter->name() && of.key == part.key.bytes;
    });
    if (entry == entries_.end()) entry = entries_.insert(entry, {part.limiter->name(), std::string(part.key.bytes)});
    entry->part = &part;
    of_parts_.push_back(static_cast<size_t>(entry - entries_.begin()));
  }
}

Ledger::Entries Ledger::FindOpen() const {
  Entries open = of_parts_;
  std::erase_if(open, [this](size_t entry) { return entries_[entry].state != State::kOpen; });
  return open;
}

std::vector<RequestPart> Ledger::PartsToAsk(const Entries& entries) const {
  std::vector<RequestPart> parts;
  parts.reserve(entries.size());
  for (const size_t entry : entries) parts.push_back(PartToAsk(entries_[entry]));
  return parts;
}

RequestPart Ledger::PartToAsk(const Entry& entry) {
  RequestPart part = *entry.part;
  part.failure = Failure::kNone;
  return part;
}

UsageRequest Ledger::RequestToAsk(const Entries& asked) const {
  UsageRequest request = request_;
  if (!is_all_or_nothing()) return request;
  CallVerdict verdict;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.part == nullptr) continue;
    request.only_weigh |= entry.fault != Fault::kNone && on_error_ == OnError::kDeny;
    const bool may_fit = entry.state != State::kDecided || entry.decision.allowed;
    verdict.Add(entry.part->role, may_fit);
    request.has_other_quota |= entry.part->role.quota && may_fit && std::ranges::count(asked, i) == 0;
  }
  request.only_weigh |= verdict.refuses();
  return request;
}

void Ledger::MarkSent(const Entries& entries) {
  const bool weighs = RequestToAsk().only_weigh;
  for (const size_t entry : entries) {
    entries_[entry].state = State::kSent;
    entries_[entry].weighed = weighs && entries_[entry].part->units > 0;
  }
}

bool Ledger::Take(const Entries& entries, const RequestAnswer& answer) {
  if (!answer.Fits(entries.size())) return false;
  const bool has_failed = answer.result.failure != Failure::kNone;
  // Lack of room stops only those hits that would be charged together.
  const bool none_has_run = has_failed && (!request_.hits || answer.result.failure >= Failure::kNeedsHold);
  for (size_t i = 0; i < entries.size(); ++i) {
    Entry& entry = entries_[entries[i]];
    const auto& [decision, failure] = answer.parts[i];
    const bool charges = entry.part != nullptr && entry.part->units > 0;
    // Hits that need no room have their answer, unless the key's usage may be in the stand-in.
    const bool needs_room = (charges && decision.allowed) || on_error_ == OnError::kApproximate;
    if (failure != Failure::kNone && (none_has_run || needs_room)) {
      Blame(entries[i], answer.parts[i]);
    } else if (none_has_run || (has_failed && charges && is_all_or_nothing())) {
      entry.state = State::kOpen;
    } else {
      entry.state = State::kDecided;
      entry.decision = decision;
      // A shadow that is weighed says what it would enforce.
      if (!request_.only_weigh && entry.weighed && entry.part != nullptr && entry.part->limiter->policy().shadow)
        entry.decision.Allow();
    }
  }
  return true;
}

void Ledger::Blame(size_t entry, const RequestAnswer::Part& answer) {
  const RequestPart* part = entries_[entry].part;
  if (answer.failure == Failure::kNoLimiter || part == nullptr) {
    return Fail(entry, Fault::kNoLimiter, std::string(kLimiterNotFound) + ": " + Quoted(entries_[entry].limiter));
  }
  const Fault fault = answer.failure >= Failure::kNeedsHold ? Fault::kUnsuitableLimiter : Fault::kFull;
  Fail(entry, fault, ExplainFailure(*part->limiter, answer.failure), answer.decision.limit);
}

void Ledger::Fail(size_t entry, Fault fault, std::string_view error, std::optional<int64_t> own_limit) {
  Entry& failed = entries_[entry];
  failed.state = State::kFailed;
  failed.fault = fault;
  failed.error = error;
  failed.own_limit = own_limit;
}

void Ledger::Review(StandIn& stand_in, Now now) {
  for (Entry& entry : entries_) {
    if (entry.state == State::kDecided && entry.weighed && !RequestToAsk().only_weigh)
      entry.state = entry.fault == Fault::kNone ? State::kOpen : State::kFailed;
    if (entry.state != State::kFailed) continue;
    entry.state = State::kLeftOut;
    // Without a ticket, nothing would end a hold.
    const bool has_stand_in = (entry.fault == Fault::kFull || entry.fault == Fault::kUnavailable) &&
                              entry.part != nullptr && !entry.part->is_shadow() &&
                              (request_.ticket || !entry.part->limiter->facts().holds_only);
    if (has_stand_in && on_error_ == OnError::kApproximate) Approximate(entry, stand_in, now);
  }
}

// It is charged before the parts that are still open, so that those are not charged for what it refuses.
void Ledger::Approximate(Entry& entry, StandIn& stand_in, Now now) {
  const UsageRequest request = RequestToAsk();
  const RequestPart part = PartToAsk(entry);
  entry.decision = stand_in.Run(request, part, entry.own_limit, now);
  entry.weighed = request.only_weigh && entry.part->units > 0;
  if (!request.only_weigh && entry.decision.allowed) entry.reserved = part.units;
  entry.state = State::kDecided;
}

void Ledger::GiveBack(Entry& entry, StandIn& stand_in, Now now) const {
  const RequestPart& part = *entry.part;
  entry.decision.remaining += entry.reserved;
  if (request_.ticket && part.limiter->facts().holds_only) {
    stand_in.Release(entry.limiter, entry.key, *request_.ticket, now);
  } else if (part.limiter->facts().takes_checks()) {
    const RequestPart refund = {
        .limiter = part.limiter, .key = part.key, .units = -entry.reserved, .limit = part.limit};
    stand_in.Run({.kind = UsageRequest::Kind::kAdjust}, refund, entry.own_limit, now);
  }
}

RequestResult Ledger::Finish(StandIn& stand_in, Now now, std::vector<rules::PartFault>& faults) {
  const bool gives_back = RequestToAsk().only_weigh;
  RequestResult whole = {.allowed = true};
  for (size_t i = 0; i < of_parts_.size(); ++i) {
    Entry& entry = entries_[of_parts_[i]];
    RequestPart& part = *entry.part;
    if (gives_back && entry.reserved > 0) GiveBack(entry, stand_in, now);
    part.decision = entry.decision;
    const bool is_decided = entry.state == State::kDecided;
    if (entry.fault != Fault::kNone) faults.push_back({i, entry.fault, std::move(entry.error), is_decided});
    if (!is_decided || (request_.only_weigh && part.limiter->policy().shadow)) continue;
    // A refusal wins. Of two like verdicts, the longer wait counts.
    if (whole.allowed && !part.decision.allowed) whole = {};
    if (whole.allowed == part.decision.allowed)
      whole.retry_after_ms = LongerWait(whole.retry_after_ms, part.decision.retry_after_ms);
  }
  return whole;
}

}  // namespace hotkv
