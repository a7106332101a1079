// /gate/NAME, where a proxy asks whether to let a visitor's request through.
#include <fmt/format.h>

#include "daemon/commands/checks.h"
#include "daemon/http/handlers.h"
#include "daemon/http/limit_headers.h"
#include "limiter/text.h"

namespace hotkv::http {
namespace {

std::string_view KeyFor(const Exchange& exchange, const DeclaredGate& rule, KeyRoom& room) {
  const std::string_view value = rule.key_header.empty() ? "" : exchange.request.Only(rule.key_header);
  if (!value.empty()) return value.size() <= kMaxKeyBytes ? value : DigestKey(value, room);
  return AddressKey(exchange.site.proxies().VisitorBehind(exchange.peer_address, exchange.request), room);
}

// Caddy and Traefik show this body to the visitor.
void EndDenial(Response& response, int64_t wait_seconds) {
  fmt::memory_buffer body;
  fmt::format_to(fmt::appender(body), "Too many requests. Try again in {} s.\n", wait_seconds);
  response.Header("Retry-After", wait_seconds);
  response.EndWith(kPlainText, {body.data(), body.size()});
}

// The response may reach the visitor, so it has only the error's kind.
void WriteOnError(Response& response, const DeclaredGate& rule, std::string_view error) {
  response.Start(rule.allow_on_error ? 200 : rule.deny_status);
  response.Header("X-RateLimit-Error", error.substr(0, error.find(' ')));
  if (rule.allow_on_error) return response.End();
  EndDenial(response, 1);
}

void FollowOnError(Exchange& exchange, Gate& gate, std::string_view error) {
  ++gate.outcomes.errors;
  exchange.site.stats().CountError(error);
  exchange.site.WarnOfGate(gate, error);
  WriteOnError(exchange.response, gate.rule, error);
}

void WriteVerdict(Response& response, const Gate& gate, bool allowed, const Operation& operation) {
  response.Start(allowed ? 200 : gate.rule.deny_status);
  WriteLimitHeaders(response, gate, operation);
  if (allowed) return response.End();
  EndDenial(response, RetryAfterSeconds(gate, operation));
}

void PassThrough(Exchange& exchange, Gate& gate) {
  const DeclaredGate& rule = gate.rule;
  exchange.patience_us = rule.deadline_ms * 1000;
  if (const Obstacle obstacle = exchange.Admit(Need::kCharge); obstacle != Obstacle::kNone) {
    if (!exchange.answers.postponed()) FollowOnError(exchange, gate, ErrorFor(obstacle));
    return;
  }
  KeyRoom room;
  const std::string_view key = KeyFor(exchange, rule, room);
  for (size_t i = 0; i < gate.parts.size(); ++i) {
    Limiter* limiter = exchange.registry().Find(rule.limiters[i]);
    if (limiter == nullptr) return FollowOnError(exchange, gate, "ERR limiter not found: " + Quoted(rule.limiters[i]));
    gate.parts[i] = {limiter, limiter->Hash(key), rule.cost};
  }

  const Operation operation = exchange.operation();
  const RequestResult result = RunRequest({}, gate.parts, operation);
  if (result.failure != Failure::kNone) {
    return FollowOnError(exchange, gate, ExplainFailure(*result.failed_limiter, result.failure));
  }
  ++(result.allowed ? gate.outcomes.allowed : gate.outcomes.denied);
  WriteVerdict(exchange.response, gate, result.allowed, operation);
  if (!exchange.must_sync()) return;
  // A slow disk is no reason to let through a visitor who is over the limit.
  Response fallback(exchange.fallback, exchange.response.framing());
  if (result.allowed) return WriteOnError(fallback, rule, "MISCONF");
  WriteVerdict(fallback, gate, /*allowed=*/false, operation);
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
