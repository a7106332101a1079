#include "daemon/rules/gate_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "daemon/commands/checks.h"
#include "limiter/account.h"
#include "limiter/text.h"

namespace hotkv::rules {
namespace {

bool ReadsRequestLine(const DeclaredRule& rule) {
  using enum KeyPart::Source;
  const Conditions& conditions = rule.conditions;
  return !conditions.methods.empty() || !conditions.paths.empty() || !conditions.hosts.empty() ||
         std::ranges::any_of(rule.key.parts, [](const KeyPart& part) {
           return part.source == kMethod || part.source == kPath || part.source == kHost || part.source == kQuery;
         });
}

bool Suits(const DeclaredGate& gate, const AlgorithmFacts& facts) {
  return facts.takes_checks() && (gate.max_wait_ms == 0 || facts.paces);
}

}  // namespace

std::string WhyUnsuitable(const DeclaredGate& gate, Algorithm algorithm) {
  const AlgorithmFacts& facts = FactsOf(algorithm);
  if (Suits(gate, facts)) return "";
  if (facts.rate_in_request) return fmt::format("has algo {}, and a gate brings no rate", facts.name);
  return fmt::format("has algo {}, and {}", facts.name,
                     facts.holds_only ? "a gate never learns when a request ends" : "max_wait needs a bucket");
}

GateCheck::GateCheck(DeclaredGate gate) : gate_(std::move(gate)), matcher_(gate_.rules) {
  for (const DeclaredRule& rule : gate_.rules) {
    RuleState& state = rules_.emplace_back();
    state.key_owner =
        static_cast<size_t>(std::ranges::find(gate_.rules, rule.key, &DeclaredRule::key) - gate_.rules.begin());
    for (const std::string& name : rule.limiters) {
      state.limiters.push_back(static_cast<size_t>(std::ranges::find(limiter_names_, name) - limiter_names_.begin()));
      if (state.limiters.back() == limiter_names_.size()) limiter_names_.push_back(name);
    }
    has_actions_ = has_actions_ || rule.action != RuleAction::kCharge;
    reads_request_line_ = reads_request_line_ || ReadsRequestLine(rule);
  }
  limiters_.resize(limiter_names_.size());
}

void GateCheck::Match(const Visit& visit) {
  claims_.clear();
  parts_.clear();
  deciding_rule_ = nullptr;
  outcome_ = Outcome::kAllowed;
  wait_ms_ = 0;
  needs_limiters_ = false;
  for (const Matcher::Match& match : matcher_.Find(visit)) {
    const Claim& claim = claims_.emplace_back(Claim{match.rule, match.fault});
    needs_limiters_ = needs_limiters_ || (claim.fault == Fault::kNone && RuleOf(claim).action == RuleAction::kCharge);
  }
  if (has_actions_) FollowActions();
  if (deciding_rule_ != nullptr || DeniesOnError()) needs_limiters_ = false;
}

void GateCheck::FollowActions() {
  const auto decider = std::ranges::find_if(claims_, [this](const Claim& claim) {
    return claim.fault == Fault::kNone && RuleOf(claim).action != RuleAction::kCharge;
  });
  if (decider == claims_.end()) return;
  const size_t place = decider->rule;
  const DeclaredRule& rule = gate_.rules[place];
  // A rule that cannot be told matters only if it might have decided otherwise.
  std::erase_if(claims_, [&](const Claim& claim) {
    const RuleAction action = RuleOf(claim).action;
    return claim.fault != Fault::kNone &&
           (claim.rule > place || action == RuleAction::kCharge || action == rule.action);
  });
  if (rule.action == RuleAction::kAllow && DeniesOnError()) return;
  deciding_rule_ = &rule;
  if (rule.action == RuleAction::kDeny) outcome_ = Outcome::kForbidden;
}

bool GateCheck::DeniesOnError() {
  const auto has_fault = [](const Claim& claim) { return claim.fault != Fault::kNone; };
  if (gate_.allow_on_error || std::ranges::none_of(claims_, has_fault)) return false;
  outcome_ = Outcome::kDeniedOnError;
  return true;
}

bool GateCheck::Charge(const Visit& visit, Registry& registry, const Operation& operation, Runner run, bool may_wait) {
  HOTKV_ASSERT(needs_limiters_);
  for (Claim& claim : claims_) {
    if (claim.fault == Fault::kNone) FindLimiters(claim, registry);
    if (claim.fault == Fault::kNone) claim.key = KeyFor(claim, visit);
  }
  UsageRequest request;
  if (gate_.max_wait_ms > 0 && may_wait) request.max_wait_ms = gate_.max_wait_ms;
  // Each round that fails has changed nothing, and takes at least one rule out.
  while (!DeniesOnError() && CollectParts()) {
    const std::optional<RequestResult> result = run(request, parts_);
    if (!result) return false;
    if (result->failure == Failure::kNone) {
      if (!result->allowed) outcome_ = Outcome::kLimited;
      wait_ms_ = result->retry_after_ms;
      return true;
    }
    BlameFullLimiter(*result, operation);
  }
  parts_.clear();
  return true;
}

void GateCheck::FindLimiters(Claim& claim, Registry& registry) {
  for (const size_t place : rules_[claim.rule].limiters) {
    const Limiter* limiter = limiters_[place] = registry.Find(limiter_names_[place]);
    if (limiter != nullptr && Suits(gate_, FactsOf(limiter->policy().algorithm))) continue;
    claim.fault = limiter == nullptr ? Fault::kNoLimiter : Fault::kUnsuitableLimiter;
    claim.limiter = place;
    return;
  }
}

std::string_view GateCheck::KeyFor(const Claim& claim, const Visit& visit) {
  const size_t owner = rules_[claim.rule].key_owner;
  for (const Claim* earlier = claims_.data(); earlier != &claim; ++earlier) {
    if (!earlier->key.empty() && rules_[earlier->rule].key_owner == owner) return earlier->key;
  }
  KeyRoom& room = rules_[owner].room;
  const std::string_view key = MakeKey(RuleOf(claim).key, gate_.grouping, visit, room);
  return key.empty() ? AddressKey(visit.address, gate_.grouping, room) : key;
}

// False if there is nothing to run.
bool GateCheck::CollectParts() {
  parts_.clear();
  part_limiters_.clear();
  for (Claim& claim : claims_) {
    if (claim.fault != Fault::kNone) continue;
    for (const size_t limiter : rules_[claim.rule].limiters) AddPart(limiter, claim.key, RuleOf(claim).cost);
    if (parts_.size() <= kMaxParts) continue;
    // Whatever on_error says, or a request that is made to match many rules would escape one of them.
    claim.fault = Fault::kTooManyLimits;
    outcome_ = Outcome::kDeniedOnError;
    return false;
  }
  return !parts_.empty();
}

void GateCheck::AddPart(size_t limiter, std::string_view key, int64_t cost) {
  Limiter* found = limiters_[limiter];
  for (RequestPart& part : parts_) {
    if (part.limiter != found || part.key.bytes != key) continue;
    part.units = std::max(part.units, cost);
    return;
  }
  parts_.push_back({found, found->Hash(key), cost});
  part_limiters_.push_back(limiter);
}

bool GateCheck::HasPart(const Claim& claim, size_t part) const {
  return claim.fault == Fault::kNone && claim.key == parts_[part].key.bytes &&
         std::ranges::count(rules_[claim.rule].limiters, part_limiters_[part]) > 0;
}

void GateCheck::BlameFullLimiter(const RequestResult& result, const Operation& operation) {
  // A key that the limiter tracks already needs no room. Of the others, the last is the one that is too many.
  size_t blamed = parts_.size();
  for (size_t i = 0; i < parts_.size(); ++i) {
    const RequestPart& part = parts_[i];
    if (part.limiter != result.failed_limiter) continue;
    if (blamed == parts_.size() || (part.units > 0 && !Account(*part.limiter, part.key, operation).IsInUse()))
      blamed = i;
  }
  HOTKV_ASSERT(blamed < parts_.size());
  for (Claim& claim : claims_) {
    if (!HasPart(claim, blamed)) continue;
    claim.fault = Fault::kFull;
    claim.limiter = part_limiters_[blamed];
    claim.failure = result.failure;
  }
}

std::string GateCheck::DescribeFault(const Claim& claim) const {
  switch (claim.fault) {
    case Fault::kNoMethod:
      return "ERR the proxy did not send the method";
    case Fault::kNoPath:
      return "ERR the proxy did not send the path";
    case Fault::kNoHost:
      return "ERR the proxy did not send the host";
    case Fault::kNoLimiter:
      return "ERR limiter not found: " + Quoted(limiter_names_[claim.limiter]);
    case Fault::kUnsuitableLimiter:
      return "ERR limiter " + Quoted(limiter_names_[claim.limiter]) + " " +
             WhyUnsuitable(gate_, limiters_[claim.limiter]->policy().algorithm);
    case Fault::kFull:
      return ExplainFailure(*limiters_[claim.limiter], claim.failure);
    case Fault::kTooManyLimits:
      return fmt::format("ERR the rules that match have more than {} limits together", kMaxParts);
    case Fault::kNone:
      break;
  }
  FailAssertion("claim.fault != Fault::kNone", __FILE__, __LINE__);
}

}  // namespace hotkv::rules
