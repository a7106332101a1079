// RATELIMIT.HITS: what a call from Envoy comes to, once its descriptors are matched.
#include <absl/container/inlined_vector.h>

#include <array>

#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "limiter/base/text.h"
#include "limiter/requests/hits.h"

namespace hotkv {
namespace {

constexpr size_t kFirstHitWord = 3;
constexpr size_t kWordsPerHitPart = 4;

// The words are `name key hits limit|DEFAULT`.
bool ReadHitPart(const Call& call, Arguments words, RequestPart& part) {
  constexpr IntegerRule kHitsRule = {"ERR invalid hits (must be an integer)", -kMaxInteger};
  constexpr IntegerRule kLimitRule = {.error = "ERR invalid limit (must be >= 0, or DEFAULT)"};
  return CheckName(call, words[0]) && CheckKey(call, words[1]) && ReadInteger(call, words[2], kHitsRule, part.units) &&
         (EqualsIgnoringCase(words[3], "DEFAULT") || ReadInteger(call, words[3], kLimitRule, part.limit.emplace()));
}

}  // namespace

void RunHits(const Call& call) {
  const bool always = EqualsIgnoringCase(call.arguments[1], "ALWAYS");
  int64_t count = 0;
  if (!Require(call, always || EqualsIgnoringCase(call.arguments[1], "IF_ALLOWED"), kSyntaxError) ||
      !ReadInteger(call, call.arguments[2], kPartCountRule, count)) {
    return;
  }
  absl::InlinedVector<RequestPart, 4> parts(static_cast<size_t>(count));
  if (call.arguments.size() != kFirstHitWord + (kWordsPerHitPart * parts.size())) {
    return call.reply.Error(WrongArgumentCount("ratelimit.hits"));
  }
  for (size_t i = 0; i < parts.size(); ++i) {
    const Arguments words = call.arguments.subspan(kFirstHitWord + (kWordsPerHitPart * i), kWordsPerHitPart);
    RequestPart& part = parts[i];
    if (!ReadHitPart(call, words, part)) return;
    part.limiter = FindLimiter(call, words[0]);
    if (part.limiter == nullptr) return;
    part.key = part.limiter->Hash(words[1]);
    part.own_operation = call.catalog.OwnOperation(*part.limiter);
  }
  const RequestResult result =
      CountHits({.hits = always ? Charging::kAlways : Charging::kIfAllowed}, parts, call.operation);
  if (result.failure != Failure::kNone) return call.reply.Error(ExplainFailure(*result.failed_limiter, result.failure));
  call.reply.Array(1 + parts.size());
  call.reply.Integer(result.allowed ? 1 : 0);
  for (const RequestPart& part : parts) {
    const LongDecision& status = part.decision;
    const int64_t window_ms =
        status.own_window_ms != 0 ? status.own_window_ms : part.limiter->WindowMs(part.OperationOr(call.operation));
    call.reply.Integers(
        std::array<int64_t, 5>{status.allowed ? 1 : 0, status.remaining, status.limit, window_ms, status.reset_ms});
  }
}

}  // namespace hotkv
