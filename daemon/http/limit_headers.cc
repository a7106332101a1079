#include "daemon/http/limit_headers.h"

#include <algorithm>

namespace hotkv::http {
namespace {

// A structured field (RFC 9651) with a longer integer is malformed as a whole.
int64_t FieldInteger(int64_t value) { return std::min<int64_t>(value, 999'999'999'999'999); }

int64_t WholeSeconds(int64_t ms) { return FieldInteger(DivideRoundingUp<int64_t>(ms, 1000)); }

// Clients take limit / window for the rate that they may keep up, so a bucket with its own rate gives its time to fill.
int64_t WindowSeconds(Limiter& limiter, const Operation& operation) {
  const Policy& policy = limiter.policy();
  if (!policy.rate) return WholeSeconds(limiter.WindowMs(operation));
  const Uint128 nanos = static_cast<Uint128>(policy.limit) * 1'000'000'000;
  return FieldInteger(Saturate(DivideRoundingUp(nanos, policy.rate->nanos())));
}

// 0 if the part fits. No wait helps one that can never fit, but a client needs a number.
int64_t WaitSeconds(const RequestPart& part, const Operation& operation) {
  const int64_t wait_ms = part.decision.retry_after_ms;
  return wait_ms == kNeverFits ? WindowSeconds(*part.limiter, operation) : WholeSeconds(wait_ms);
}

bool IsShown(const RequestPart& part) { return !part.limiter->policy().shadow; }

// The one that refuses for longest, or else the one with the least left. Null if all are shadows.
const RequestPart* FindTightest(const Gate& gate, const Operation& operation) {
  const auto slack = [&](const RequestPart& part) {
    return std::pair(-WaitSeconds(part, operation), part.decision.remaining);
  };
  const RequestPart* tightest = nullptr;
  for (const RequestPart& part : gate.parts) {
    if (IsShown(part) && (tightest == nullptr || slack(part) < slack(*tightest))) tightest = &part;
  }
  return tightest;
}

template <typename WriteParameters>
void WriteList(Response& response, std::string_view name, const Gate& gate, WriteParameters write_parameters) {
  response.Write(name);
  std::string_view separator = ": ";
  for (size_t i = 0; i < gate.parts.size(); ++i) {
    if (!IsShown(gate.parts[i])) continue;
    response.Write(std::exchange(separator, ", "), gate.labels[i]);
    write_parameters(gate.parts[i]);
  }
  response.Write("\r\n");
}

}  // namespace

void WriteLimitHeaders(Response& response, const Gate& gate, const Operation& operation) {
  const RequestPart* tightest = FindTightest(gate, operation);
  if (tightest == nullptr) return;
  WriteList(response, "RateLimit-Policy", gate, [&](const RequestPart& part) {
    response.Write(";q=", FieldInteger(part.decision.limit), ";w=", WindowSeconds(*part.limiter, operation));
  });
  // Revision 12 of the draft renamed r and t to a and w. Both revisions skip parameters that they do not know.
  WriteList(response, "RateLimit", gate, [&](const RequestPart& part) {
    const int64_t available = FieldInteger(part.decision.remaining);
    const int64_t seconds =
        part.decision.limit == 0 ? WaitSeconds(part, operation) : WholeSeconds(part.decision.next_ms);
    response.Write(";r=", available);
    if (seconds > 0) response.Write(";t=", seconds);
    response.Write(";a=", available);
    if (seconds > 0) response.Write(";w=", seconds);
  });
  response.Header("X-RateLimit-Limit", tightest->decision.limit);
  response.Header("X-RateLimit-Remaining", tightest->decision.remaining);
  response.Header("X-RateLimit-Reset",
                  std::max(WholeSeconds(tightest->decision.reset_ms), WaitSeconds(*tightest, operation)));
}

int64_t RetryAfterSeconds(const Gate& gate, const Operation& operation) {
  return WaitSeconds(*FindTightest(gate, operation), operation);
}

}  // namespace hotkv::http
