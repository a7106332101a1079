#include "daemon/http/callers/identify.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/http/callers/verifier.h"
#include "daemon/rules/accounts.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

// Empty while it waits.
std::optional<tokens::Verdict> JudgeToken(Exchange& exchange, const Gate& gate, const rules::Visit& visit) {
  RequestMemo& memo = exchange.memo;
  rules::KeyRoom room;
  const std::string_view text = rules::CredentialIn(gate.verifier->jwt().from, visit, room);
  if (text.empty()) return tokens::Verdict::kMissing;
  if (text.size() > tokens::kMaxTokenBytes) return tokens::Verdict::kMalformed;
  const bool is_verified = memo.verification && memo.verification->token;
  if (TokenCache::Shared token = is_verified ? memo.verification->token : gate.verifier->Find(text)) {
    const tokens::Verdict verdict = token->VerdictAt(exchange.now.wall_us);
    memo.token = std::move(token);
    return verdict;
  }
  // A reload may have replaced the verifier.
  if (memo.verifier.lock() != gate.verifier) {
    memo.verifier = gate.verifier;
    memo.verification =
        std::make_shared<Verification>(Verification{[&answers = exchange.answers] { answers.Resume(); }});
    if (!gate.verifier->Start(text, visit.address, memo.verification)) return tokens::Verdict::kBusy;
  }
  // The other half is left for the limiters.
  const int64_t patience_us = gate.declared().deadline_ms * 1000 / 2;
  if (!exchange.site.service().stopping() && exchange.answers.Postpone(exchange.now, patience_us)) return std::nullopt;
  return tokens::Verdict::kBusy;
}

}  // namespace

bool IdentifyCaller(Exchange& exchange, const Gate& gate, rules::Visit& visit) {
  const DeclaredGate& declared = gate.declared();
  RequestMemo& memo = exchange.memo;
  if (gate.verifier && !memo.verdict) {
    memo.verdict = JudgeToken(exchange, gate, visit);
    if (!memo.verdict) return false;
    memo.verification.reset();
  }
  if (memo.verdict && *memo.verdict <= tokens::Verdict::kNoClaim) visit.claims = memo.token.get();
  rules::KeyRoom room;
  const std::string_view key = declared.accounts ? rules::CredentialIn(declared.account_key, visit, room) : "";
  if (const std::optional<rules::Accounts::Row> row = key.empty() ? std::nullopt : declared.accounts->Find(key)) {
    visit.account = row->account;
    visit.plan = row->plan;
  }
  if (visit.claims == nullptr || declared.plan_claim.empty()) return true;
  const rules::HeaderValues plans = visit.claims->Find(declared.plan_claim);
  if (plans.size() == 1 && !plans.front().empty()) visit.plan = plans.front();
  return true;
}

void ReportCaller(const Exchange& exchange, Gate& gate, const rules::Visit& visit) {
  if (exchange.memo.verdict) ++gate.counts.tokens.at(static_cast<size_t>(*exchange.memo.verdict));
  const auto has_plan = [&](const std::string& name) {
    const Limiter* limiter = exchange.query.FindKnown(name, exchange.now);
    return limiter != nullptr && limiter->policy().FindPlan(visit.plan) != nullptr;
  };
  if (visit.plan.empty() || std::ranges::count(gate.check.parts(), visit.plan, &RequestPart::plan) > 0 ||
      EqualsIgnoringCase(visit.plan, kNoPlan) || std::ranges::any_of(gate.check.limiter_names(), has_plan)) {
    return;
  }
  gate.unknown_plan.Raise(exchange.site.service().clock.BootTimeUs(exchange.now), [&] {
    return fmt::format(
        "Gate '{}' has callers on the plan {}, which none of its limiters has. They get the default limit.",
        gate.declared().name, Quoted(visit.plan));
  });
}

}  // namespace hotkv::http
