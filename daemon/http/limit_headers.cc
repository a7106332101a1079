#include "daemon/http/limit_headers.h"

#include <algorithm>

namespace hotkv::http {
namespace {

// Keeps the response's headers within 32 KiB, whatever the names: a proxy has one buffer for them.
constexpr size_t kMaxListedLimiters = 16;

// A structured field (RFC 9651) with a longer integer is malformed as a whole.
int64_t FieldInteger(int64_t value) { return std::min<int64_t>(value, 999'999'999'999'999); }

int64_t WholeSeconds(int64_t ms) { return FieldInteger(DivideRoundingUp<int64_t>(ms, 1000)); }

// Clients take limit / window for the rate that they may keep up, so a bucket with its own rate gives its time to fill.
int64_t WindowSeconds(const RequestPart& part, const Operation& operation) {
  if (part.decision.own_window_ms != 0) return WholeSeconds(part.decision.own_window_ms);
  const Policy& policy = part.limiter->policy();
  if (!policy.rate) return WholeSeconds(part.limiter->WindowMs(operation));
  const Uint128 nanos = static_cast<Uint128>(policy.limit) * 1'000'000'000;
  return FieldInteger(Saturate(DivideRoundingUp(nanos, policy.rate->nanos())));
}

// 0 if the part fits. No wait helps one that can never fit, but a client needs a number.
int64_t WaitSeconds(const RequestPart& part, const Operation& operation) {
  if (part.decision.allowed) return 0;
  const int64_t wait_ms = part.decision.retry_after_ms;
  return wait_ms == kNeverFits ? WindowSeconds(part, operation) : WholeSeconds(wait_ms);
}

// A paced answer leaves only at its turn, and its times count from then.
int64_t SecondsAfterTurn(const RequestPart& part, int64_t ms) {
  return WholeSeconds(part.decision.allowed ? std::max<int64_t>(0, ms - part.decision.retry_after_ms) : ms);
}

// In front of a cluster, a refusal may be the first news that a limiter is no longer a shadow.
bool IsShown(const RequestPart& part) { return !part.limiter->policy().shadow || !part.decision.allowed; }

// It refuses for longer, or else has less left.
bool IsTighter(const RequestPart& part, const RequestPart& other, const Operation& operation) {
  const auto slack = [&](const RequestPart& of) {
    return std::pair(-WaitSeconds(of, operation), of.decision.remaining);
  };
  return slack(part) < slack(other);
}

// Null if all are shadows.
const RequestPart* FindTightest(const Gate& gate, const Operation& operation) {
  const RequestPart* tightest = nullptr;
  for (const RequestPart& part : gate.check.parts()) {
    if (IsShown(part) && (tightest == nullptr || IsTighter(part, *tightest, operation))) tightest = &part;
  }
  return tightest;
}

// Places among the check's parts.
using ListedParts = absl::InlinedVector<uint8_t, kMaxListedLimiters>;

// A limiter that was charged under two keys is listed once, with the tighter.
ListedParts ChooseListed(std::span<const RequestPart> parts, const Operation& operation) {
  ListedParts listed;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (!IsShown(parts[i])) continue;
    auto* const same = std::ranges::find(listed, parts[i].limiter, [&](size_t place) { return parts[place].limiter; });
    if (same == listed.end()) {
      if (listed.size() < kMaxListedLimiters) listed.push_back(static_cast<uint8_t>(i));
    } else if (IsTighter(parts[i], parts[*same], operation)) {
      *same = static_cast<uint8_t>(i);
    }
  }
  return listed;
}

template <typename WriteParameters>
void WriteList(Response& response, std::string_view name, const Gate& gate, const ListedParts& listed,
               WriteParameters write_parameters) {
  response.Write(name);
  std::string_view separator = ": ";
  for (const size_t place : listed) {
    response.Write(std::exchange(separator, ", "), gate.labels[gate.check.LimiterOfPart(place)]);
    write_parameters(gate.check.parts()[place]);
  }
  response.Write("\r\n");
}

}  // namespace

void WriteLimitHeaders(Response& response, const Gate& gate, const Operation& operation) {
  const RequestPart* tightest = FindTightest(gate, operation);
  if (tightest == nullptr) return;
  const ListedParts listed = ChooseListed(gate.check.parts(), operation);
  WriteList(response, "RateLimit-Policy", gate, listed, [&](const RequestPart& part) {
    response.Write(";q=", FieldInteger(part.decision.limit), ";w=", WindowSeconds(part, operation));
  });
  // Revision 12 of the draft renamed r and t to a and w. Both revisions skip parameters that they do not know.
  WriteList(response, "RateLimit", gate, listed, [&](const RequestPart& part) {
    const int64_t available = FieldInteger(part.decision.remaining);
    const int64_t seconds =
        part.decision.limit == 0 ? WaitSeconds(part, operation) : SecondsAfterTurn(part, part.decision.next_ms);
    response.Write(";r=", available);
    if (seconds > 0) response.Write(";t=", seconds);
    response.Write(";a=", available);
    if (seconds > 0) response.Write(";w=", seconds);
  });
  response.Header("X-RateLimit-Limit", tightest->decision.limit);
  response.Header("X-RateLimit-Remaining", tightest->decision.remaining);
  response.Header("X-RateLimit-Reset", std::max(SecondsAfterTurn(*tightest, tightest->decision.reset_ms),
                                                WaitSeconds(*tightest, operation)));
}

int64_t RetryAfterSeconds(const Gate& gate, const Operation& operation) {
  return WaitSeconds(*FindTightest(gate, operation), operation);
}

}  // namespace hotkv::http
