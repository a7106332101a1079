// POST /v1/explain: what a gate would do with a request. openapi.json has the shape of the answer.
#include <algorithm>

#include "daemon/http/access.h"
#include "daemon/http/callers/identify.h"
#include "daemon/http/handlers.h"
#include "daemon/http/json_body.h"
#include "daemon/http/request_reader.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

// A request as a proxy would put it to the gate.
struct Question {
  std::string gate;
  IpAddress address;
  Request request{};
};

void AddHeaders(const Json& headers, Request& request) {
  constexpr const char* kWanted = "headers must be an object, with a string or a list of strings for each name";
  if (!headers.is_object()) throw BadBody(kWanted);
  for (const auto& [name, values] : headers.items()) {
    if (!values.is_string() && !values.is_array()) throw BadBody(kWanted);
    for (const Json& value : values) {
      if (!value.is_string()) throw BadBody(kWanted);
      request.AddField(name, Trimmed(value.get_ref<const std::string&>()));
      // A long name with a long list would otherwise come to many times the body.
      if (request.memory_bytes() > 8 * kMaxHeadBytes) throw BadBody("headers are longer than a gate takes");
    }
  }
}

Question ReadQuestion(const Json& document) {
  const ObjectReader object(document, "a request", {"gate", "address", "method", "path", "host", "headers"});
  const auto text_or = [&](const std::string& field, std::string_view otherwise) {
    return object.Has(field) ? object.Text(field, kMaxBodyBytes) : std::string(otherwise);
  };
  const std::string gate = object.Text("gate", kMaxNameBytes);
  const std::string written = object.Text("address", kMaxNameBytes);
  const std::optional<IpAddress> address = ParseHop(Trimmed(written));
  if (!address) throw BadBody("address must be an IP address, not " + Quoted(written));

  Question question = {gate, *address};
  Request& request = question.request;
  request.Begin("GET", "/");
  if (object.Has("headers")) AddHeaders(object.Value("headers"), request);
  const std::string method = text_or("method", "GET");
  if (method.find_first_of(" \t/") != std::string::npos) {
    throw BadBody("method must be one word such as POST, without a path, unlike " + Quoted(method));
  }
  request.AddField("X-Forwarded-Method", method);
  const std::string path = text_or("path", "/");
  if (!path.starts_with('/') && path != "*") throw BadBody("path must start with '/', unlike " + Quoted(path));
  request.AddField("X-Forwarded-Uri", path);
  request.AddField("X-Forwarded-Host", text_or("host", request.Only("Host")));
  return question;
}

Json RuleNameJson(const DeclaredRule* rule) {
  return rule == nullptr || rule->name.empty() ? Json() : Json(rule->name);
}

Json LimitJson(Exchange& exchange, const rules::GateCheck& check, size_t place) {
  const RequestPart& part = check.parts()[place];
  Json named_by = Json::array();
  for (const rules::GateCheck::Claim& claim : check.claims()) {
    const std::string& name = check.gate().rules[claim.rule].name;
    if (!name.empty() && check.HasPart(claim, place)) named_by.push_back(name);
  }
  const bool approximate = check.IsApproximated(place);
  Diagnosis bans;
  if (!part.decision.allowed && !approximate && !part.limiter->policy().ban_ms.empty()) {
    const Probe probe = {std::max<int64_t>(1, part.units), part.limit};
    bans = exchange.query.Diagnose(*part.limiter, part.key.bytes, probe, exchange.operation()).value_or(bans);
  }
  LongDecision decision = part.decision;
  const int64_t new_ban_ms = part.units > 0 ? bans.new_ban_ms : 0;
  if (new_ban_ms > 0) decision.Ban(new_ban_ms);
  const ReportTerms terms = check.TermsOfPart(place);
  Json refund = Json::array();
  for (const int status : terms.refund) refund.push_back(std::to_string(status) + (status < 100 ? "xx" : ""));
  return {{"limiter", part.limiter->name()},
          {"key", part.key.bytes},
          {"cost", part.units},
          {"shadow", part.limiter->policy().shadow},
          {"approximate", approximate},
          {"rules", named_by},
          {"decision", DecisionJson(decision)},
          {"banned_ms", bans.standing.banned_ms},
          {"new_ban_ms", new_ban_ms},
          {"refund", refund},
          {"reported_cost", terms.reported_cost}};
}

Json CallerJson(const RequestMemo& memo, const rules::Visit& visit) {
  const auto or_null = [](std::string_view text) { return text.empty() ? Json() : Json(text); };
  return {{"token", or_null(memo.verdict ? tokens::kVerdictNames.at(static_cast<size_t>(*memo.verdict)) : "")},
          {"account", or_null(visit.account)},
          {"plan", or_null(visit.plan)}};
}

Json ExplanationJson(Exchange& exchange, const rules::GateCheck& check) {
  Json answer = {
      {"allowed", check.outcome() == rules::GateCheck::Outcome::kAllowed},
      {"retry_after_ms", check.outcome() == rules::GateCheck::Outcome::kForbidden ? kNeverFits : check.wait_ms()},
      {"decided_by", RuleNameJson(check.deciding_rule())},
      {"rules", Json::array()},
      {"limits", Json::array()},
      {"errors", Json::array()}};
  for (const rules::GateCheck::Claim& claim : check.claims()) {
    const DeclaredRule& rule = check.gate().rules[claim.rule];
    if (claim.matches() && !rule.name.empty()) answer["rules"].push_back(rule.name);
  }
  for (const rules::GateCheck::Problem& problem : check.problems()) {
    answer["errors"].push_back({{"rule", RuleNameJson(&check.gate().rules[problem.rule])},
                                {"limiter", problem.limiter.empty() ? Json() : Json(problem.limiter)},
                                {"cause", kFaultNames.at(static_cast<size_t>(problem.fault))},
                                {"message", problem.error}});
  }
  for (size_t place = 0; place < check.parts().size(); ++place) {
    Json limit = LimitJson(exchange, check, place);
    if (limit["shadow"] == false)
      answer["retry_after_ms"] =
          LongerWait(answer["retry_after_ms"].get<int64_t>(), limit["new_ban_ms"].get<int64_t>());
    answer["limits"].push_back(std::move(limit));
  }
  return answer;
}

}  // namespace

void ServeExplain(Exchange& exchange) {
  const std::optional<Question> question = ReadBodyOrRefuse(exchange, ReadQuestion);
  if (!question || !RequireGate(exchange, question->gate)) return;
  const auto found = exchange.site.gates().find(question->gate);
  if (found == exchange.site.gates().end()) {
    return exchange.Refuse(404, "ERR gate not found: " + Quoted(question->gate));
  }
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;

  rules::GateCheck& check = found->second.check;
  const Request& request = question->request;
  const AddressSource& source = check.gate().address_source;
  VisitorAddress visitor = {question->address};
  // A proxy replaces X-Forwarded-For, and passes a CDN's header on.
  if (source.syntax != AddressSource::Syntax::kForwardedFor && request.Has(source.header)) {
    visitor = exchange.site.proxies().VisitorBehind(question->address, request, source);
  }
  rules::Visit visit = {request, visitor.address, visitor.in_doubt};
  ReadRequestLine(request, Proxy::kForwarded, visit);
  if (!IdentifyCaller(exchange, found->second, visit)) return;
  check.Match(visit);
  const Obstacle obstacle =
      exchange.query.begun() ? Obstacle::kNone : FindRefusal(exchange.site.service(), Need::kCharge);
  if (check.needs_limiters() &&
      !AskLimiters(exchange, check, visit, obstacle, exchange.operation(), /*only_weigh=*/true))
    return;
  Json answer = ExplanationJson(exchange, check);
  if (exchange.query.waiting()) return;
  if (check.gate().identifies_callers()) answer["caller"] = CallerJson(exchange.memo, visit);
  exchange.Reply(kJson, BodyOf(answer));
}

}  // namespace hotkv::http
