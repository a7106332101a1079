// /gate/NAME, where a proxy asks whether to let a visitor's request through.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/commands/errors.h"
#include "daemon/http/callers/identify.h"
#include "daemon/http/gate_answer.h"
#include "daemon/http/handlers.h"
#include "daemon/rules/rule_warnings.h"
#include "limiter/base/text.h"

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

// The proxy has named no visitor, which matters only if an address is charged.
[[gnu::cold]] void ReportUnnamedVisitor(const Exchange& exchange, Gate& gate, const rules::Visit& visit) {
  const DeclaredGate& declared = gate.declared();
  const auto charges_address = [&](const GateCheck::Claim& claim) {
    const std::vector<KeyPart>& parts = declared.rules[claim.rule].key.parts;
    return claim.lacks_key || (!claim.key.empty() && std::ranges::count(parts, KeyPart()) > 0);
  };
  if (std::ranges::none_of(gate.check.claims(), charges_address)) return;
  gate.no_address.Raise(exchange.site.service().clock.BootTimeUs(exchange.now), [&] {
    rules::KeyRoom room;
    const std::string_view address = rules::AddressKey(visit.address, declared.grouping, room);
    const bool lacks_key = std::ranges::any_of(gate.check.claims(), &GateCheck::Claim::lacks_key);
    return fmt::format("Gate '{}' is counting all visitors as one, {}, because the proxy sends no {}{}.{}",
                       declared.name, address, declared.address_source.header,
                       lacks_key ? " and the requests lack their key" : "",
                       declared.proxy == Proxy::kEnvoy ? " Envoy needs use_remote_address and allowed_headers." : "");
  });
}

std::string DescribeEffect(const DeclaredGate& gate, const GateCheck::Problem& problem) {
  if (problem.fault == Fault::kTooManyLimits) return "denied a request";
  if (gate.on_error == rules::OnError::kDeny) return "denied a request, as on_error says";
  if (problem.approximated) return "asked the stand-in of limiter " + Quoted(problem.limiter) + ", as on_error says";
  if (!problem.limiter.empty()) return "left limiter " + Quoted(problem.limiter) + " out, as on_error says";
  return gate.rules.size() == 1 ? "allowed a request, as on_error says"
                                : "left a request to the other rules, as on_error says";
}

[[gnu::cold]] void ReportProblems(const Exchange& exchange, Gate& gate) {
  const DeclaredGate& declared = gate.declared();
  const std::span problems = gate.check.problems();
  exchange.site.stats().CountError(problems.front().error);
  for (const GateCheck::Problem& problem : problems) {
    const auto is_alike = [&](const GateCheck::Problem& of) {
      return of.rule == problem.rule && of.fault == problem.fault;
    };
    if (&*std::ranges::find_if(problems, is_alike) != &problem) continue;
    ++gate.rule_counts[problem.rule].faults.at(static_cast<size_t>(problem.fault));
    WarnThrough(
        gate.problem_logs[{problem.rule, problem.fault}], exchange,
        fmt::format("{} {}: {}{}", rules::NameOfRule(declared, declared.rules[problem.rule]),
                    DescribeEffect(declared, problem), problem.error, PlaceOfMissing(declared.proxy, problem.fault)));
  }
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
                            rules::NameOfRule(gate.declared(), rule), PlaceOfMissing(gate.declared().proxy, fault)));
  }
}

bool Refuses(const GateCheck& check, const GateCheck::Claim& claim) {
  for (size_t i = 0; i < check.parts().size(); ++i) {
    if (!check.parts()[i].decision.allowed && check.HasPart(claim, i)) return true;
  }
  return check.outcome() == GateCheck::Outcome::kForbidden && check.deciding_rule() == &check.gate().rules[claim.rule];
}

// For a refusal that is no limiter's or stand-in's decision. Without a key, it is the visitor's address.
void RecordRefusal(const Exchange& exchange, const GateCheck& check, const rules::Visit& visit) {
  const DeclaredGate& gate = check.gate();
  const auto record = [&](size_t rule, RefusalCause cause, std::string_view limiter, std::string_view key) {
    rules::KeyRoom room;
    const Refusal refusal = {.cause = cause,
                             .has_limiter = !limiter.empty(),
                             .cost = gate.rules[rule].cost,
                             .origin = &check.OriginOf(rule)};
    exchange.site.service().persistence.events().Refuse(
        limiter, key.empty() ? rules::AddressKey(visit.address, gate.grouping, room) : key, refusal, exchange.now);
  };
  if (check.outcome() == GateCheck::Outcome::kForbidden) {
    return record(static_cast<size_t>(check.deciding_rule() - gate.rules.data()), RefusalCause::kRule, {}, {});
  }
  // With too many limits, those before it may have been left to on_error.
  const GateCheck::Problem& problem =
      gate.on_error == rules::OnError::kDeny ? check.problems().front() : check.problems().back();
  record(problem.rule, rules::CauseOf(problem.fault), problem.limiter, problem.key);
}

// Counts and logs what the check has found.
void Report(const Exchange& exchange, Gate& gate, const rules::Visit& visit) {
  using enum GateCheck::Outcome;
  const GateCheck& check = gate.check;
  if (visit.address_in_doubt) ReportAddress(exchange, gate, visit);
  if (check.gate().identifies_callers()) ReportCaller(exchange, gate, visit);
  const bool line_is_incomplete =
      check.reads_request_line() && (visit.method.empty() || visit.target.empty() || visit.host.empty());
  for (const GateCheck::Claim& claim : check.claims()) {
    Gate::RuleCounts& counts = gate.rule_counts[claim.rule];
    if (claim.matches()) ++counts.matches;
    if (check.outcome() != kAllowed && Refuses(check, claim)) ++counts.denials;
    if (line_is_incomplete && !claim.key.empty()) ReportKey(exchange, gate, check.gate().rules[claim.rule], visit);
  }
  if (!check.problems().empty()) ReportProblems(exchange, gate);
  if (check.outcome() == kForbidden || check.outcome() == kDeniedOnError) RecordRefusal(exchange, check, visit);
  if (check.outcome() == kLimited || check.outcome() == kForbidden) {
    ++gate.counts.denied;
  } else {
    ++(check.problems().empty() ? gate.counts.allowed : gate.counts.errors);
  }
}

void IssueTicket(Exchange& exchange, Gate& gate) {
  const GateCheck& check = gate.check;
  rules::GateTicket ticket = {exchange.memo.ticket_id.value(), check.gate().ticket_ms, check.gate().name};
  for (size_t i = 0; i < check.parts().size(); ++i) {
    const RequestPart& part = check.parts()[i];
    if (!part.ticketed) continue;
    const bool in_stand_in = part.limiter->facts().holds_only && check.IsApproximated(i);
    ticket.parts.push_back({part.limiter->name(), part.key.bytes, check.TermsOfPart(i), in_stand_in});
  }
  if (ticket.parts.empty()) return;
  ticket.Write(gate.ticket);
  ++gate.counts.tickets;
  if (gate.counts.unreported++ == 0)
    gate.counts.unreported_since_us = exchange.site.service().clock.BootTimeUs(exchange.now);
}

// In a cluster, a refusal leaves the partitions before it charged, and a shard may still run what it has answered too
// late. No proxy gets a ticket for those parts, so the gate reports them itself.
void GiveBackUnticketed(Exchange& exchange, const UsageRequest& request, std::span<const RequestPart> parts,
                        std::span<const rules::PartFault> faults, bool refused) {
  // Otherwise nearly every refusal would cost a second round trip.
  const bool may_be_split = !faults.empty() || std::ranges::any_of(parts, [&](const RequestPart& part) {
    return part.key.bytes != parts.front().key.bytes;
  });
  rules::GateTicket ticket = {request.ticket.value(), request.ttl_ms};
  for (size_t i = 0; i < parts.size(); ++i) {
    const RequestPart& part = parts[i];
    const bool holds = part.limiter->facts().holds_only;
    const auto fault = std::ranges::find(faults, i, &rules::PartFault::part);
    const bool may_stand = fault != faults.end() ? (refused || holds) && fault->error.starts_with(kMaybeApplied)
                                                 : refused && part.decision.allowed && (holds || may_be_split);
    if (part.ticketed && may_stand) ticket.parts.push_back({part.limiter->name(), part.key.bytes});
  }
  if (ticket.parts.empty()) return;
  rules::Report report = {.ticket = "", .cancels = true};
  ticket.Write(report.ticket);
  exchange.site.reports().Submit(std::move(report));
}

// For a request that was charged, and is denied after all because the disk is too slow. No proxy gets its ticket.
std::function<void()> PrepareLateDenial(Site& site, const Gate& gate) {
  const RequestPart& first = gate.check.parts().front();
  return [&site, ticket = gate.ticket, limiter = first.limiter->name(), key = std::string(first.key.bytes),
          cost = first.units, origin = *first.origin] {
    Service& service = site.service();
    const Refusal refusal = {.cause = RefusalCause::kError, .cost = cost, .origin = &origin};
    service.persistence.events().Refuse(limiter, key, refusal, service.clock.Read());
    if (!ticket.empty()) site.reports().Submit({.ticket = ticket, .cancels = true});
  };
}

// The answer waits for the disk if it `must_sync`.
void AnswerAsChecked(Exchange& exchange, Gate& gate, const rules::Visit& visit, const Operation* operation,
                     bool must_sync) {
  using enum GateCheck::Outcome;
  const GateCheck& check = gate.check;
  Report(exchange, gate, visit);
  gate.ticket.clear();
  if (exchange.memo.ticket_id && check.outcome() == kAllowed) IssueTicket(exchange, gate);
  const std::string_view error = check.problems().empty() ? std::string_view() : check.problems().front().error;
  if (check.outcome() == kDeniedOnError) return WriteOnError(exchange.response, gate, /*allowed=*/false, error);
  if (check.outcome() == kAllowed && check.wait_ms() > 0) {
    exchange.answers.Delay(exchange.site.service().clock.BootTimeUs(exchange.now) + (check.wait_ms() * 1000));
  }
  WriteVerdict(exchange.response, gate, error, operation);
  if (!must_sync || check.parts().empty()) return;
  // A slow disk is no reason to let through a visitor who is over the limit.
  Response fallback(exchange.fallback, exchange.response.framing());
  if (check.outcome() != kAllowed) return WriteVerdict(fallback, gate, error, operation);
  const bool denies = check.gate().on_error == rules::OnError::kDeny;
  WriteOnError(fallback, gate, /*allowed=*/!denies, "MISCONF");
  if (denies) exchange.on_fallback = PrepareLateDenial(exchange.site, gate);
}

void PassThrough(Exchange& exchange, Gate& gate) {
  GateCheck& check = gate.check;
  const auto [address, in_doubt, unnamed] =
      exchange.site.proxies().VisitorBehind(exchange.peer_address, exchange.request, check.gate().address_source);
  rules::Visit visit = {exchange.request, address, in_doubt};
  if (check.reads_request_line()) ReadRequestLine(exchange.request, check.gate().proxy, visit);
  if (check.gate().identifies_callers() && !IdentifyCaller(exchange, gate, visit)) return;
  check.Match(visit);
  if (!check.needs_limiters()) return AnswerAsChecked(exchange, gate, visit, nullptr, /*must_sync=*/false);

  exchange.patience_us = check.gate().deadline_ms * 1000;
  const Obstacle obstacle = exchange.Admit(Need::kCharge);
  if (obstacle != Obstacle::kNone && exchange.answers.postponed()) return;
  const Operation operation = exchange.operation();
  exchange.query.LimitPatience(check.gate().deadline_ms, exchange.answers.ArrivalUs(exchange.now));
  if (!AskLimiters(exchange, check, visit, obstacle, operation, /*only_weigh=*/false)) return;
  if (unnamed) ReportUnnamedVisitor(exchange, gate, visit);
  AnswerAsChecked(exchange, gate, visit, &operation, obstacle == Obstacle::kNone && exchange.must_sync());
}

}  // namespace

bool AskLimiters(Exchange& exchange, GateCheck& check, const rules::Visit& visit, Obstacle obstacle,
                 const Operation& operation, bool only_weigh) {
  Query& query = exchange.query;
  if (obstacle != Obstacle::kNone) query.set_obstacle(ErrorFor(obstacle));
  const auto find = [&](std::string_view name) { return query.FindKnown(name, exchange.now); };
  const auto run = [&](UsageRequest request, std::span<RequestPart> parts, std::vector<rules::PartFault>& faults) {
    request.only_weigh = only_weigh;
    if (request.ttl_ms > 0 && !exchange.memo.ticket_id) exchange.memo.ticket_id = rules::GateTicket::NewId();
    request.ticket = exchange.memo.ticket_id;
    const std::optional<RequestResult> result = query.Decide(request, check.gate().on_error, parts, operation, faults);
    if (result && request.ticket && !only_weigh && query.begun()) {
      const bool denies_on_error = !faults.empty() && check.gate().on_error == rules::OnError::kDeny;
      GiveBackUnticketed(exchange, request, parts, faults, !result->allowed || denies_on_error);
    }
    return result;
  };
  const std::string_view why_unknown = exchange.site.service().loaded() ? "" : ErrorFor(obstacle);
  return check.Charge(visit, {find, run, why_unknown}, exchange.may_wait_for_turn);
}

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
