// /gate/NAME, where a proxy asks whether to let a visitor's request through.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/http/gate_answer.h"
#include "daemon/http/handlers.h"
#include "daemon/rules/rule_warnings.h"
#include "limiter/text.h"

namespace hotkv::http {
namespace {

using rules::Fault;
using rules::GateCheck;

void WarnThrough(ThrottledLog& log, const Exchange& exchange, std::string message) {
  log.Log(Severity::kWarning, std::move(message), exchange.site.service().clock.BootTimeUs(exchange.now));
}

[[gnu::cold]] void ReportAddress(const Exchange& exchange, Gate& gate, const rules::Visit& visit) {
  ++gate.counts.unreadable_addresses;
  const std::string& header = gate.declared().address_source.header;
  const rules::HeaderValues values = visit.headers.Find(header);
  rules::KeyRoom room;
  WarnThrough(gate.address_log, exchange,
              fmt::format("gate '{}' cannot read a visitor's address, and takes it to be {}: {} {}. Does the gate's "
                          "client_ip name the header that the proxy sets?",
                          gate.declared().name, rules::AddressKey(visit.address, {32, 128}, room), header,
                          values.empty() ? "is missing" : "is " + Quoted(values.back())));
}

// The header that a proxy's config has to add, if that is the fault.
std::string_view AdviceFor(Fault fault) {
  if (fault == Fault::kNoMethod) return " in X-Forwarded-Method";
  if (fault == Fault::kNoPath) return " in X-Forwarded-Uri";
  return fault == Fault::kNoHost ? " in X-Forwarded-Host" : "";
}

// Returns the error.
[[gnu::cold]] std::string ReportFault(const Exchange& exchange, Gate& gate, const GateCheck::Claim& claim) {
  const DeclaredGate& declared = gate.declared();
  ++gate.rule_counts[claim.rule].faults.at(static_cast<size_t>(claim.fault));
  std::string error = gate.check.DescribeFault(claim);
  const std::string_view effect = !declared.allow_on_error     ? "denied a request, as on_error says"
                                  : declared.rules.size() == 1 ? "allowed a request, as on_error says"
                                                               : "left a request to the other rules, as on_error says";
  WarnThrough(
      gate.rule_logs[claim.rule], exchange,
      fmt::format("{} {}: {}{}", rules::NameOfRule(declared, declared.rules[claim.rule]),
                  claim.fault == Fault::kTooManyLimits ? "denied a request" : effect, error, AdviceFor(claim.fault)));
  return error;
}

// A visitor may well lack a header or a cookie, but these three are missing only if the proxy does not send them.
void ReportKey(const Exchange& exchange, Gate& gate, const DeclaredRule& rule, const rules::Visit& visit) {
  using enum KeyPart::Source;
  for (const KeyPart& part : rule.key.parts) {
    Fault fault = Fault::kNone;
    if (part.source == kMethod && visit.method.empty()) fault = Fault::kNoMethod;
    if ((part.source == kPath || part.source == kQuery) && visit.target.empty()) fault = Fault::kNoPath;
    if (part.source == kHost && visit.host.empty()) fault = Fault::kNoHost;
    if (fault == Fault::kNone) continue;
    WarnThrough(gate.key_log, exchange,
                fmt::format("{} charged a visitor's address, because the proxy did not send what its key needs{}",
                            rules::NameOfRule(gate.declared(), rule), AdviceFor(fault)));
  }
}

bool Refuses(const GateCheck& check, const GateCheck::Claim& claim) {
  for (size_t i = 0; i < check.parts().size(); ++i) {
    if (!check.parts()[i].decision.allowed && check.HasPart(claim, i)) return true;
  }
  return check.outcome() == GateCheck::Outcome::kForbidden && check.deciding_rule() == &check.gate().rules[claim.rule];
}

// Counts and logs what the check has found. Returns the error of the first rule that was left to on_error, if any.
std::string Report(const Exchange& exchange, Gate& gate, const rules::Visit& visit) {
  using enum GateCheck::Outcome;
  const GateCheck& check = gate.check;
  if (visit.address_in_doubt) ReportAddress(exchange, gate, visit);
  const bool line_is_incomplete =
      check.reads_request_line() && (visit.method.empty() || visit.target.empty() || visit.host.empty());
  std::string first_error;
  for (const GateCheck::Claim& claim : check.claims()) {
    Gate::RuleCounts& counts = gate.rule_counts[claim.rule];
    if (claim.matches()) ++counts.matches;
    if (check.outcome() != kAllowed && Refuses(check, claim)) ++counts.denials;
    if (line_is_incomplete && !claim.key.empty()) ReportKey(exchange, gate, check.gate().rules[claim.rule], visit);
    if (claim.fault == Fault::kNone) continue;
    std::string error = ReportFault(exchange, gate, claim);
    if (first_error.empty()) first_error = std::move(error);
  }
  if (!first_error.empty()) exchange.site.stats().CountError(first_error);
  if (check.outcome() == kLimited || check.outcome() == kForbidden) {
    ++gate.counts.denied;
  } else {
    ++(first_error.empty() ? gate.counts.allowed : gate.counts.errors);
  }
  return first_error;
}

[[gnu::cold]] void AnswerWithoutStore(Exchange& exchange, Gate& gate, std::string_view error) {
  const DeclaredGate& declared = gate.declared();
  ++gate.counts.errors;
  exchange.site.stats().CountError(error);
  WarnThrough(gate.store_log, exchange,
              fmt::format("gate '{}' {} a request, as on_error says: {}", declared.name,
                          declared.allow_on_error ? "allowed" : "denied", error));
  WriteOnError(exchange.response, declared, declared.allow_on_error, error);
}

void AnswerAsChecked(Exchange& exchange, Gate& gate, const rules::Visit& visit, const Operation* operation) {
  using enum GateCheck::Outcome;
  const GateCheck& check = gate.check;
  const std::string error = Report(exchange, gate, visit);
  if (check.outcome() == kDeniedOnError) return WriteOnError(exchange.response, check.gate(), /*allowed=*/false, error);
  if (check.outcome() == kAllowed && check.wait_ms() > 0) {
    exchange.answers.Delay(exchange.site.service().clock.BootTimeUs(exchange.now) + (check.wait_ms() * 1000));
  }
  WriteVerdict(exchange.response, gate, error, operation);
  if (!exchange.must_sync() || check.parts().empty()) return;
  // A slow disk is no reason to let through a visitor who is over the limit.
  Response fallback(exchange.fallback, exchange.response.framing());
  if (check.outcome() == kAllowed) return WriteOnError(fallback, check.gate(), check.gate().allow_on_error, "MISCONF");
  WriteVerdict(fallback, gate, error, operation);
}

void PassThrough(Exchange& exchange, Gate& gate) {
  GateCheck& check = gate.check;
  const RequestHeaders headers(exchange.request);
  const auto [address, in_doubt] =
      exchange.site.proxies().VisitorBehind(exchange.peer_address, exchange.request, check.gate().address_source);
  rules::Visit visit = {headers, address, in_doubt};
  if (check.reads_request_line()) ReadRequestLine(exchange.request, visit);
  check.Match(visit);
  if (!check.needs_limiters()) return AnswerAsChecked(exchange, gate, visit, nullptr);

  exchange.patience_us = check.gate().deadline_ms * 1000;
  if (const Obstacle obstacle = exchange.Admit(Need::kCharge); obstacle != Obstacle::kNone) {
    if (!exchange.answers.postponed()) AnswerWithoutStore(exchange, gate, ErrorFor(obstacle));
    return;
  }
  const Operation operation = exchange.operation();
  cluster::Inquiry& inquiry = exchange.inquiry;
  inquiry.LimitPatience(check.gate().deadline_ms, exchange.answers.ArrivalUs(exchange.now));
  const auto run = [&](const UsageRequest& request, std::span<RequestPart> parts) {
    return inquiry.Run(request, parts, operation, cluster::Inquiry::Spread::kInTurn);
  };
  if (check.Charge(visit, exchange.registry(), operation, run, exchange.may_wait_for_turn)) {
    AnswerAsChecked(exchange, gate, visit, &operation);
  } else if (!inquiry.waiting()) {
    AnswerWithoutStore(exchange, gate, inquiry.error());
  }
}

}  // namespace

void ServeGate(Exchange& exchange, std::string_view path) {
  Site& site = exchange.site;
  if (!site.proxies().Contain(exchange.peer_address)) {
    site.WarnOfClient(exchange.peer, "called a gate, but is not among http.trusted_proxies");
    return exchange.Refuse(403,
                           "DENIED only http.trusted_proxies may call a gate, and " + exchange.peer.ip + " is none");
  }
  const std::string_view name = path.substr(0, path.find('/'));
  const auto found = site.gates().find(name);
  if (found != site.gates().end()) return PassThrough(exchange, found->second);
  site.WarnOfClient(exchange.peer, "called the gate " + Quoted(name) + ", which the config does not have");
  exchange.Refuse(404, "ERR gate not found: " + Quoted(name));
}

}  // namespace hotkv::http
