#include "daemon/http/gate_answer.h"

#include <fmt/format.h>

#include "daemon/http/escapes.h"
#include "daemon/http/json.h"
#include "daemon/http/limit_headers.h"

namespace hotkv::http {
namespace {

// RFC 9457. Caddy and Traefik show this body, like the plain one, to the visitor.
constexpr std::string_view kProblemJson = "application/problem+json";

void WriteErrorKind(Response& response, std::string_view error) {
  if (!error.empty()) response.Header("X-RateLimit-Error", error.substr(0, error.find(' ')));
}

// Only the proxy sees this answer.
void EndPermission(Response& response, const Gate& gate) {
  if (!gate.ticket.empty()) response.Header("X-RateLimit-Ticket", gate.ticket);
  response.End();
}

// There are no parts if no limiter was asked.
void EndDenial(Response& response, const DeclaredGate& gate, int64_t wait_seconds, std::span<const RequestPart> parts) {
  response.Header("Retry-After", wait_seconds);
  fmt::memory_buffer text;
  fmt::format_to(fmt::appender(text), "Too many requests. Try again in {} s.\n", wait_seconds);
  if (!gate.deny_in_json) return response.EndWith(kPlainText, {text.data(), text.size()});
  Json problem = {{"title", "Too many requests"},
                  {"status", gate.deny_status},
                  {"detail", std::string_view(text.data(), text.size() - 1)},
                  {"retry_after", wait_seconds}};
  for (const RequestPart& part : parts) {
    if (!part.decision.allowed) problem["violated-policies"].push_back(PercentEncoded(part.limiter->name()));
  }
  response.EndWith(kProblemJson, BodyOf(problem));
}

// No wait would help, so there is no Retry-After.
void EndRefusal(Response& response, const DeclaredGate& gate, const DeclaredRule& rule) {
  response.Header("X-RateLimit-Rule", rule.name);
  if (!gate.deny_in_json) return response.EndWith(kPlainText, "This request is not allowed.\n");
  response.EndWith(
      kProblemJson,
      BodyOf({{"title", "Not allowed"}, {"status", gate.deny_status}, {"detail", "This request is not allowed."}}));
}

}  // namespace

void WriteOnError(Response& response, const Gate& gate, bool allowed, std::string_view error) {
  response.Start(allowed ? 200 : gate.declared().deny_status);
  WriteErrorKind(response, error);
  if (allowed) return EndPermission(response, gate);
  EndDenial(response, gate.declared(), 1, {});
}

void WriteVerdict(Response& response, const Gate& gate, std::string_view error, const Operation* operation) {
  using enum rules::GateCheck::Outcome;
  const rules::GateCheck::Outcome outcome = gate.check.outcome();
  response.Start(outcome == kAllowed ? 200 : gate.declared().deny_status);
  WriteErrorKind(response, error);
  if (outcome == kForbidden) return EndRefusal(response, gate.declared(), *gate.check.deciding_rule());
  if (operation != nullptr) WriteLimitHeaders(response, gate, *operation);
  if (outcome == kAllowed) return EndPermission(response, gate);
  HOTKV_ASSERT(outcome == kLimited && operation != nullptr);
  EndDenial(response, gate.declared(), RetryAfterSeconds(gate, *operation), gate.check.parts());
}

}  // namespace hotkv::http
