// POST /v1/check: RATELIMIT.CHECK and RATELIMIT.CHECKALL in JSON.
#include <absl/status/statusor.h>

#include <algorithm>
#include <vector>

#include "daemon/commands/checks.h"
#include "daemon/http/handlers.h"
#include "daemon/http/json.h"
#include "limiter/text.h"

namespace hotkv::http {
namespace {

struct WantedCheck {
  std::string limiter;
  std::string key;
  int64_t cost = 1;
};

struct CheckBody {
  std::vector<WantedCheck> checks;
  // It came as {"checks": [...]}, and is answered with a list.
  bool listed = false;
};

absl::Status BadBody(const std::string& cause) { return absl::InvalidArgumentError("ERR " + cause); }

absl::Status ReadText(const Json& object, const std::string& field, size_t max_bytes, std::string& text) {
  const auto found = object.find(field);
  if (found == object.end()) return BadBody(field + " is missing");
  if (!found->is_string()) return BadBody(field + " must be a string");
  found->get_to(text);
  if (text.size() > max_bytes) return BadBody(field + " too long (max " + std::to_string(max_bytes) + " bytes)");
  return absl::OkStatus();
}

absl::Status AddCheck(const Json& object, std::vector<WantedCheck>& checks) {
  if (!object.is_object()) return BadBody(R"(a check must be an object such as {"limiter": "api", "key": "alice"})");
  for (const auto& [field, value] : object.items()) {
    if (field == "limiter" || field == "key" || field == "cost") continue;
    return BadBody("unknown field " + Quoted(field) + ": a check has limiter, key and cost");
  }
  WantedCheck check;
  absl::Status status = ReadText(object, "limiter", kMaxNameBytes, check.limiter);
  status.Update(ReadText(object, "key", kMaxKeyBytes, check.key));
  if (!status.ok()) return status;
  if (const auto cost = object.find("cost"); cost != object.end()) {
    if (!cost->is_number_unsigned() || cost->get<uint64_t>() > uint64_t{kMaxInteger}) {
      return BadBody("cost must be an integer from 0 to 2^63-1");
    }
    cost->get_to(check.cost);
  }
  for (const WantedCheck& earlier : checks) {
    if (earlier.limiter != check.limiter || earlier.key != check.key) continue;
    return BadBody("limiter " + Quoted(check.limiter) + " and key " + Quoted(check.key) + " are given twice");
  }
  checks.push_back(std::move(check));
  return absl::OkStatus();
}

absl::StatusOr<CheckBody> ReadCheckBody(std::string_view text) try {
  // The parser would take a zero byte for the end, and ignore what follows.
  if (text.find('\0') != std::string_view::npos) return BadBody("the body is not JSON: it has a zero byte");
  const Json document = Json::parse(text);
  CheckBody body = {.listed = document.contains("checks")};
  absl::Status status;
  if (!body.listed) {
    status = AddCheck(document, body.checks);
  } else if (const Json& list = document["checks"]; !list.is_array() || list.empty() || list.size() > kMaxParts) {
    status = BadBody("checks must be a list of 1 to 64 checks");
  } else if (document.size() > 1) {
    status = BadBody("a body with checks must have no other field");
  } else {
    for (const Json& object : list) status.Update(AddCheck(object, body.checks));
  }
  if (!status.ok()) return status;
  return body;
} catch (const Json::parse_error& error) {
  return BadBody("the body is not JSON: the fault is at byte " + std::to_string(error.byte));
} catch (const Json::out_of_range&) {
  return BadBody("the body has a number that is too large");
}

Json ListedJson(const RequestResult& result, const std::vector<RequestPart>& parts) {
  Json answer = {{"allowed", result.allowed}, {"retry_after_ms", result.retry_after_ms}};
  for (const RequestPart& part : parts) answer["decisions"].push_back(DecisionJson(part.decision));
  return answer;
}

}  // namespace

std::string ErrorJson(std::string_view error) {
  const size_t blank = error.find(' ');
  return BodyOf({{"error", error.substr(0, blank)}, {"message", error.substr(blank + 1)}});
}

void ServeCheck(Exchange& exchange) {
  const absl::StatusOr<CheckBody> body = ReadCheckBody(exchange.request.body());
  if (!body.ok()) return exchange.Refuse(400, std::string(body.status().message()));
  if (!exchange.AdmitOrRefuse(Need::kCharge)) return;
  std::vector<RequestPart> parts;
  for (const WantedCheck& check : body->checks) {
    Limiter* limiter = exchange.registry().Find(check.limiter);
    if (limiter == nullptr) return exchange.Refuse(404, "ERR limiter not found: " + Quoted(check.limiter));
    parts.push_back({limiter, limiter->Hash(check.key), check.cost});
  }

  const RequestResult result = RunRequest({}, parts, exchange.operation());
  if (result.failure != Failure::kNone) {
    return exchange.Refuse(503, ExplainFailure(*result.failed_limiter, result.failure));
  }
  exchange.Reply(kJson, BodyOf(body->listed ? ListedJson(result, parts) : DecisionJson(parts.front().decision)));
  if (!exchange.must_sync()) return;
  static const std::string not_saved = ErrorJson(
      "MISCONF the check was applied, but is not yet saved: the store cannot be written. It will be saved when the "
      "store recovers, and lost if the daemon ends before then");
  Response fallback(exchange.fallback, exchange.response.framing());
  fallback.Start(503);
  fallback.EndWith(kJson, not_saved);
}

}  // namespace hotkv::http
