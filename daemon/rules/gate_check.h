#pragma once

#include <absl/functional/function_ref.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/rules/declared_gate.h"
#include "daemon/rules/keys.h"
#include "daemon/rules/matcher.h"
#include "limiter/requests/request.h"

namespace hotkv::rules {

// Why the gate cannot charge a limiter of this algorithm, as a clause that can follow its name. Empty if it can.
std::string WhyUnsuitable(const DeclaredGate& gate, Algorithm algorithm);

// Takes one request after another through a gate: Match, and then Charge if it needs_limiters. What it tells of a
// request is valid until the next Match, and while the visit is. It keeps its memory, so most requests allocate
// nothing.
class GateCheck {
 public:
  enum class Outcome : uint8_t {
    kAllowed,
    // A limiter refuses it.
    kLimited,
    // A rule's action does.
    kForbidden,
    kDeniedOnError,
  };
  // A rule that matches, or that might.
  struct Claim {
    size_t rule;
    // Of the whole rule.
    Fault fault;
    // Empty unless the rule has got as far as its limiters.
    std::string_view key{};
    // The request lacks a part of the key, so that is its address.
    bool lacks_key = false;

    // All the rule's conditions are known to hold.
    bool matches() const { return fault != Fault::kNoMethod && fault != Fault::kNoPath && fault != Fault::kNoHost; }
  };
  // A rule, or one of its limiters, that is left to on_error.
  struct Problem {
    size_t rule;
    Fault fault;
    // Its kind, then the cause.
    std::string error;
    // Empty if it is the whole rule.
    std::string_view limiter{};
    std::string_view key{};
    // The limiter's stand-in has decided.
    bool approximated = false;
  };
  struct Limiters {
    // Null if there is none.
    absl::FunctionRef<Limiter*(std::string_view name)> find;
    // Answers as RunRequest would, but adds a fault for each part that fails. Empty while it waits. It has to add a
    // ticket to a request that has a ttl_ms.
    absl::FunctionRef<std::optional<RequestResult>(const UsageRequest&, std::span<RequestPart>,
                                                   std::vector<PartFault>&)>
        run;
    // Unless it is empty, a limiter that is not found may exist all the same, and has this error.
    std::string_view why_unknown{};
  };

  explicit GateCheck(DeclaredGate gate);

  void Match(const Visit& visit);
  // Otherwise there is an outcome already, for which the store need not be loaded.
  bool needs_limiters() const { return needs_limiters_; }
  // Unless it `may_wait`, a request that does not fit now is denied even by a gate that paces. False, with no
  // outcome, while the limiters wait.
  [[nodiscard]] bool Charge(const Visit& visit, const Limiters& limiters, bool may_wait);

  Outcome outcome() const { return outcome_; }
  std::span<const Claim> claims() const { return claims_; }
  std::span<const Problem> problems() const { return problems_; }
  // The rule whose action has decided, or null.
  const DeclaredRule* deciding_rule() const { return deciding_rule_; }
  // Each limiter and key once, with its decision. Those that were left out are not among them.
  std::span<const RequestPart> parts() const { return parts_; }
  // As a place in limiter_names().
  size_t LimiterOfPart(size_t part) const { return part_limiters_[part]; }
  bool HasPart(const Claim& claim, size_t part) const;
  // Its limiter's stand-in has decided.
  bool IsApproximated(size_t part) const;
  // Of all the rules that charge it together.
  ReportTerms TermsOfPart(size_t part) const;
  // Until the turn of an allowed request, or until a denied one fits. It may be kNeverFits.
  int64_t wait_ms() const { return wait_ms_; }

  const DeclaredGate& gate() const { return gate_; }
  const Origin& OriginOf(size_t rule) const { return rules_[rule].origin; }
  // Of all its rules, each once.
  const std::vector<std::string>& limiter_names() const { return limiter_names_; }
  // Some condition or key has the method, the target or the host.
  bool reads_request_line() const { return reads_request_line_; }

 private:
  struct RuleState {
    // Places in limiter_names_.
    std::vector<size_t> limiters{};
    // The first rule with the same recipe for its key.
    size_t key_owner = 0;
    KeyRoom room{};
    Origin origin{};
  };

  const DeclaredRule& RuleOf(const Claim& claim) const { return gate_.rules[claim.rule]; }
  void FollowActions();
  bool DeniesOnError();
  void AddProblemOf(const Claim& claim);
  bool FindLimiters(const Claim& claim, const Limiters& limiters);
  std::string_view KeyFor(Claim& claim, const Visit& visit);
  bool CollectParts();
  void AddPart(size_t limiter, const Claim& claim);
  void NamePlan(const Visit& visit);
  void TakeFaults(const std::vector<PartFault>& faults);

  DeclaredGate gate_;
  Matcher matcher_;
  std::vector<std::string> limiter_names_;
  std::vector<RuleState> rules_;
  bool has_actions_ = false;
  bool reads_request_line_ = false;

  // Of the current request.
  std::vector<Claim> claims_;
  std::vector<Problem> problems_;
  // By their places in limiter_names_. Only those of the claims are up to date. Null if it is left out.
  std::vector<Limiter*> limiters_;
  std::vector<RequestPart> parts_;
  std::vector<size_t> part_limiters_;
  const DeclaredRule* deciding_rule_ = nullptr;
  bool needs_limiters_ = false;
  bool needs_ticket_ = false;
  Outcome outcome_ = Outcome::kAllowed;
  int64_t wait_ms_ = 0;
};

}  // namespace hotkv::rules
