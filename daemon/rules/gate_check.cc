#include "daemon/rules/gate_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "limiter/base/text.h"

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
  return !facts.rate_in_request && (gate.max_wait_ms == 0 || facts.paces);
}

std::string DescribeFaultOfRule(Fault fault) {
  if (fault == Fault::kTooManyLimits)
    return fmt::format("ERR the rules that match have more than {} limits together", kMaxParts);
  if (fault == Fault::kNoMethod) return "ERR the proxy did not send the method";
  return fault == Fault::kNoPath ? "ERR the proxy did not send the path" : "ERR the proxy did not send the host";
}

}  // namespace

std::string WhyUnsuitable(const DeclaredGate& gate, Algorithm algorithm) {
  const AlgorithmFacts& facts = FactsOf(algorithm);
  if (Suits(gate, facts)) return "";
  if (facts.rate_in_request) return fmt::format("has algo {}, and a gate brings no rate", facts.name);
  return fmt::format("has algo {}, and max_wait needs a bucket", facts.name);
}

GateCheck::GateCheck(DeclaredGate gate) : gate_(std::move(gate)), matcher_(gate_.rules) {
  for (const DeclaredRule& rule : gate_.rules) {
    RuleState& state = rules_.emplace_back();
    state.origin = {gate_.name, rule.name};
    state.key_owner =
        static_cast<size_t>(std::ranges::find(gate_.rules, rule.key, &DeclaredRule::key) - gate_.rules.begin());
    for (const std::string& name : rule.limiters) {
      state.limiters.push_back(static_cast<size_t>(std::ranges::find(limiter_names_, name) - limiter_names_.begin()));
      if (state.limiters.back() == limiter_names_.size()) limiter_names_.push_back(name);
    }
    has_actions_ = has_actions_ || rule.action != RuleAction::kCharge;
    reads_request_line_ = reads_request_line_ || ReadsRequestLine(rule);
  }
  reads_request_line_ |= gate_.account_key.source == KeyPart::Source::kQuery ||
                         (gate_.jwt && gate_.jwt->from.source == KeyPart::Source::kQuery);
  limiters_.resize(limiter_names_.size());
}

void GateCheck::Match(const Visit& visit) {
  claims_.clear();
  problems_.clear();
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
  for (const Claim& claim : claims_) {
    if (claim.fault != Fault::kNone) AddProblemOf(claim);
  }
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
  if (gate_.on_error != OnError::kDeny || (problems_.empty() && std::ranges::none_of(claims_, has_fault))) return false;
  outcome_ = Outcome::kDeniedOnError;
  return true;
}

void GateCheck::AddProblemOf(const Claim& claim) {
  problems_.push_back({claim.rule, claim.fault, DescribeFaultOfRule(claim.fault)});
}

bool GateCheck::Charge(const Visit& visit, const Limiters& limiters, bool may_wait) {
  HOTKV_ASSERT(needs_limiters_);
  for (Claim& claim : claims_) {
    if (claim.fault == Fault::kNone && FindLimiters(claim, limiters)) claim.key = KeyFor(claim, visit);
  }
  if (DeniesOnError() || !CollectParts()) return true;
  if (!visit.plan.empty()) NamePlan(visit);
  UsageRequest request;
  if (gate_.max_wait_ms > 0 && may_wait) request.max_wait_ms = gate_.max_wait_ms;
  if (needs_ticket_) request.ttl_ms = gate_.ticket_ms;
  std::vector<PartFault> faults;
  const std::optional<RequestResult> result = limiters.run(request, parts_, faults);
  if (!result) return false;
  if (!faults.empty()) TakeFaults(faults);
  if (!result->allowed) outcome_ = Outcome::kLimited;
  if (result->allowed && DeniesOnError()) {
    parts_.clear();
  } else {
    wait_ms_ = result->retry_after_ms;
  }
  return true;
}

// False if all are left out.
bool GateCheck::FindLimiters(const Claim& claim, const Limiters& limiters) {
  bool has_any = false;
  for (const size_t place : rules_[claim.rule].limiters) {
    const std::string& name = limiter_names_[place];
    const Limiter* limiter = limiters_[place] = limiters.find(name);
    if (limiter != nullptr && Suits(gate_, limiter->facts())) {
      has_any = true;
    } else if (limiter != nullptr) {
      limiters_[place] = nullptr;
      const std::string why = WhyUnsuitable(gate_, limiter->policy().algorithm);
      problems_.push_back({claim.rule, Fault::kUnsuitableLimiter, "ERR limiter " + Quoted(name) + " " + why, name});
    } else if (limiters.why_unknown.empty()) {
      problems_.push_back({claim.rule, Fault::kNoLimiter, "ERR limiter not found: " + Quoted(name), name});
    } else {
      problems_.push_back({claim.rule, Fault::kUnavailable, std::string(limiters.why_unknown), name});
    }
  }
  return has_any;
}

std::string_view GateCheck::KeyFor(Claim& claim, const Visit& visit) {
  const size_t owner = rules_[claim.rule].key_owner;
  for (const Claim* earlier = claims_.data(); earlier != &claim; ++earlier) {
    if (earlier->key.empty() || rules_[earlier->rule].key_owner != owner) continue;
    claim.lacks_key = earlier->lacks_key;
    return earlier->key;
  }
  KeyRoom& room = rules_[owner].room;
  const std::string_view key = MakeKey(RuleOf(claim).key, gate_.grouping, visit, room);
  claim.lacks_key = key.empty();
  return key.empty() ? AddressKey(visit.address, gate_.grouping, room) : key;
}

// False if there is nothing to run.
bool GateCheck::CollectParts() {
  part_limiters_.clear();
  needs_ticket_ = false;
  for (Claim& claim : claims_) {
    if (claim.fault != Fault::kNone) continue;
    for (const size_t limiter : rules_[claim.rule].limiters) AddPart(limiter, claim);
    if (parts_.size() <= kMaxParts) continue;
    // Whatever on_error says, or a request that is made to match many rules would escape one of them.
    claim.fault = Fault::kTooManyLimits;
    AddProblemOf(claim);
    outcome_ = Outcome::kDeniedOnError;
    parts_.clear();
    return false;
  }
  return !parts_.empty();
}

// Of several rules with one limiter and key, the first with the highest cost counts.
void GateCheck::AddPart(size_t limiter, const Claim& claim) {
  Limiter* found = limiters_[limiter];
  if (found == nullptr) return;
  const bool holds = found->facts().holds_only;
  const int64_t cost = holds ? 1 : RuleOf(claim).cost;
  const bool ticketed = holds || !RuleOf(claim).terms.empty();
  needs_ticket_ |= ticketed;
  for (RequestPart& part : parts_) {
    if (part.limiter != found || part.key.bytes != claim.key) continue;
    if (cost > part.units) part.origin = &OriginOf(claim.rule);
    part.units = std::max(part.units, cost);
    part.ticketed |= ticketed;
    return;
  }
  parts_.push_back({.limiter = found,
                    .key = found->Hash(claim.key),
                    .units = cost,
                    .origin = &OriginOf(claim.rule),
                    .ticketed = ticketed});
  part_limiters_.push_back(limiter);
}

bool GateCheck::HasPart(const Claim& claim, size_t part) const {
  return claim.fault == Fault::kNone && claim.key == parts_[part].key.bytes &&
         std::ranges::count(rules_[claim.rule].limiters, part_limiters_[part]) > 0;
}

bool GateCheck::IsApproximated(size_t part) const {
  return std::ranges::any_of(problems_, [&of = parts_[part]](const Problem& problem) {
    return problem.limiter == of.limiter->name() && problem.key == of.key.bytes;
  });
}

// An address that only stands in for a key gets no plan, which strangers behind it would share.
void GateCheck::NamePlan(const Visit& visit) {
  for (size_t i = 0; i < parts_.size(); ++i) {
    const Policy& policy = parts_[i].limiter->policy();
    const auto has_own_key = [&](const Claim& claim) { return !claim.lacks_key && HasPart(claim, i); };
    if (policy.plans.empty() || std::ranges::none_of(claims_, has_own_key)) continue;
    parts_[i].plan = policy.FindPlan(visit.plan) != nullptr ? visit.plan : kNoPlan;
  }
}

ReportTerms GateCheck::TermsOfPart(size_t part) const {
  std::optional<ReportTerms> terms;
  for (const Claim& claim : claims_) {
    if (HasPart(claim, part)) terms = terms ? terms->SharedWith(RuleOf(claim).terms) : RuleOf(claim).terms;
  }
  return terms.value();
}

void GateCheck::TakeFaults(const std::vector<PartFault>& faults) {
  size_t left_out = 0;
  for (const auto& [asked, fault, error, approximated] : faults) {
    const size_t part = asked - left_out;
    for (const Claim& claim : claims_) {
      if (!HasPart(claim, part)) continue;
      problems_.push_back({claim.rule, fault, error, limiter_names_[part_limiters_[part]], claim.key, approximated});
    }
    if (approximated) continue;
    parts_.erase(parts_.begin() + static_cast<ptrdiff_t>(part));
    part_limiters_.erase(part_limiters_.begin() + static_cast<ptrdiff_t>(part));
    ++left_out;
  }
}

}  // namespace hotkv::rules
