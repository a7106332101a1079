// POST /v1/check, /v1/hold, /v1/settle, /v1/adjust and /v1/reset: the commands of those names, in JSON. And
// /v1/finish, which ends a gate's ticket.
#include <fmt/format.h>

#include <limits>
#include <vector>

#include "daemon/http/access.h"
#include "daemon/http/handlers.h"
#include "daemon/http/json_body.h"
#include "daemon/http/request_reader.h"
#include "daemon/service/failed_checks.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

using RequestKind = UsageRequest::Kind;

// How the body of one route is written.
struct BodyForm {
  RequestKind kind;
  // What errors call the request, and one part of it.
  std::string_view what;
  // The field that may list several parts, or "" if there is always one.
  std::string list;
  // The field of a part that has its units.
  std::string units;
  int64_t least_units = 0;
  std::optional<int64_t> default_units{};
  // The fields beside the list, and those that only a body without a list may have.
  NameList shared;
  NameList single{};
};

struct WantedPart {
  std::string limiter;
  std::string key;
  int64_t units = 0;
};

struct UsageBody {
  // Without its id, which would not outlast a move.
  UsageRequest request;
  std::string id{};
  std::vector<WantedPart> parts{};
  // It came with a list, and is answered with one.
  bool listed = false;
};

NameList Joined(NameList first, const NameList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

WantedPart ReadLimiterAndKey(const ObjectReader& object) {
  return {object.Text("limiter", kMaxNameBytes), object.Text("key", kMaxKeyBytes)};
}

void AddPart(const ObjectReader& object, const BodyForm& form, std::vector<WantedPart>& parts) {
  WantedPart part = ReadLimiterAndKey(object);
  const bool defaulted = form.default_units && !object.Has(form.units);
  part.units = defaulted ? *form.default_units : object.Integer(form.units, form.least_units);
  for (const WantedPart& earlier : parts) {
    if (earlier.limiter != part.limiter || earlier.key != part.key) continue;
    throw BadBody("limiter " + Quoted(part.limiter) + " and key " + Quoted(part.key) + " are given twice");
  }
  parts.push_back(std::move(part));
}

void ReadOptions(const ObjectReader& object, UsageBody& body) {
  UsageRequest& request = body.request;
  if (object.Has("id") || request.kind == RequestKind::kHold || request.kind == RequestKind::kSettle) {
    body.id = object.Text("id", kMaxIdBytes);
    if (body.id.empty()) throw BadBody("id must not be empty");
  }
  if (request.kind == RequestKind::kHold) request.ttl_ms = object.Integer("ttl_ms", 1, kMaxWindowMs);
  if (object.Has("max_wait_ms")) request.max_wait_ms = object.Integer("max_wait_ms", 0, kMaxWindowMs);
  if (object.Has("age_ms")) request.age_ms = object.Integer("age_ms", 0);
}

UsageBody ReadUsageBody(const Json& document, const BodyForm& form) {
  UsageBody body = {.request = {.kind = form.kind}, .listed = !form.list.empty() && document.contains(form.list)};
  const NameList part_fields = {"limiter", "key", form.units};
  if (!body.listed) {
    const ObjectReader object(document, form.what, Joined(Joined(part_fields, form.shared), form.single));
    AddPart(object, form, body.parts);
    ReadOptions(object, body);
    return body;
  }
  const ObjectReader object(document, "a body with a list", Joined({form.list}, form.shared));
  const Json& list = object.Value(form.list);
  if (!list.is_array() || list.empty() || list.size() > kMaxParts) {
    throw BadBody(fmt::format("{0} must be a list of 1 to {1} {0}", form.list, kMaxParts));
  }
  for (const Json& item : list) AddPart({item, "an item of " + form.list, part_fields}, form, body.parts);
  ReadOptions(object, body);
  return body;
}

// Null if the request waits, or has been refused.
Limiter* FindLimiterOrRefuse(Exchange& exchange, const WantedPart& wanted) {
  Limiter* limiter = exchange.query.Find(wanted.limiter, wanted.key);
  if (exchange.LacksAnswer()) {
    exchange.RefuseUnlessWaiting();
  } else if (limiter == nullptr) {
    exchange.Refuse(404, "ERR limiter not found: " + Quoted(wanted.limiter));
  }
  return limiter;
}

Json AnswerJson(const UsageBody& body, const RequestResult& result, const std::vector<RequestPart>& parts) {
  if (!body.listed) return DecisionJson(parts.front().decision);
  Json answer;
  if (body.request.kind != RequestKind::kSettle) {
    answer = {{"allowed", result.allowed}, {"retry_after_ms", result.retry_after_ms}};
  }
  for (const RequestPart& part : parts) answer["decisions"].push_back(DecisionJson(part.decision));
  return answer;
}

// If the need or the durability says so, the answer waits until the change is saved.
void ReplyToChange(Exchange& exchange, const Json& answer, Need need) {
  exchange.Reply(kJson, BodyOf(answer));
  if (!MustSync(exchange.site.service(), need)) return;
  const std::string_view path = exchange.request.path();
  const std::string not_saved = ErrorJson(fmt::format(
      "MISCONF the {} was applied, but is not yet saved: the store cannot be written. It will be saved when the "
      "store recovers, and lost if the daemon ends before then",
      path.substr(path.rfind('/') + 1)));
  Response fallback(exchange.fallback, exchange.response.framing());
  fallback.Start(503);
  fallback.EndWith(kJson, not_saved);
}

void RunUsage(Exchange& exchange, UsageBody& body) {
  if (!exchange.AdmitOrRefuse(Need::kCharge)) return;
  std::vector<RequestPart> parts;
  for (const WantedPart& wanted : body.parts) {
    Limiter* limiter = FindLimiterOrRefuse(exchange, wanted);
    if (limiter == nullptr) return;
    parts.push_back({limiter, limiter->Hash(wanted.key), wanted.units});
  }

  body.request.id = body.id;
  const std::optional<RequestResult> result = exchange.query.Run(body.request, parts, exchange.operation());
  if (!result) return exchange.RefuseUnlessWaiting();
  ReplyToChange(exchange, AnswerJson(body, *result, parts), Need::kCharge);
}

void ServeUsage(Exchange& exchange, const BodyForm& form) {
  std::optional<UsageBody> body =
      ReadBodyOrRefuse(exchange, [&form](const Json& document) { return ReadUsageBody(document, form); });
  const auto is_permitted = [&](const WantedPart& wanted) { return RequireLimiter(exchange, wanted.limiter); };
  if (!body || !std::ranges::all_of(body->parts, is_permitted)) return;
  RunUsage(exchange, *body);
  if (!exchange.refusal || (form.kind != RequestKind::kCheck && form.kind != RequestKind::kHold)) return;
  for (const auto& [limiter, key, units] : body->parts)
    RecordFailure(exchange.site.service(), {limiter, key, units}, *exchange.refusal);
}

}  // namespace

std::string ErrorJson(std::string_view error) {
  const size_t blank = error.find(' ');
  return BodyOf({{"error", error.substr(0, blank)}, {"message", error.substr(blank + 1)}});
}

void RunChange(Exchange& exchange, Arguments words, Need need) {
  if (exchange.RunCommand(words)) ReplyToChange(exchange, {{"ok", true}}, need);
}

void ServeCheck(Exchange& exchange) {
  static const BodyForm form = {.kind = RequestKind::kCheck,
                                .what = "a check",
                                .list = "checks",
                                .units = "cost",
                                .default_units = 1,
                                .shared = {"id"},
                                .single = {"max_wait_ms"}};
  ServeUsage(exchange, form);
}

void ServeHold(Exchange& exchange) {
  static const BodyForm form = {.kind = RequestKind::kHold,
                                .what = "a hold",
                                .list = "holds",
                                .units = "cost",
                                .default_units = 1,
                                .shared = {"id", "ttl_ms"}};
  ServeUsage(exchange, form);
}

void ServeSettle(Exchange& exchange) {
  static const BodyForm form = {
      .kind = RequestKind::kSettle, .what = "a settlement", .list = "holds", .units = "units", .shared = {"id"}};
  ServeUsage(exchange, form);
}

void ServeAdjust(Exchange& exchange) {
  static const BodyForm form = {.kind = RequestKind::kAdjust,
                                .what = "an adjustment",
                                .list = "",
                                .units = "delta",
                                .least_units = std::numeric_limits<int64_t>::min(),
                                .shared = {"age_ms", "id"}};
  ServeUsage(exchange, form);
}

void ServeFinish(Exchange& exchange) {
  std::optional<rules::Report> report = ReadBodyOrRefuse(exchange, [](const Json& document) {
    const ObjectReader object(document, "a report", {"ticket", "status", "cost"});
    const bool has_cost = object.Has("cost") && !object.Value("cost").is_null();
    return rules::Report{object.Text("ticket", kMaxBodyBytes), static_cast<int>(object.Integer("status", 0, 999)),
                         has_cost ? std::optional(object.Integer("cost", 0)) : std::nullopt};
  });
  if (!report) return;
  std::string room;
  const rules::GateTicket ticket = rules::GateTicket::Read(report->ticket, room).value_or(rules::GateTicket());
  if (!std::ranges::all_of(ticket.parts, [&](const auto& of) { return RequireLimiter(exchange, of.limiter); })) return;
  report->has_released = exchange.memo.has_released |= exchange.site.reports().ReleaseInStandIns(ticket, exchange.now);
  const bool is_done =
      !ticket.parts.empty() && std::ranges::all_of(ticket.parts, &rules::GateTicket::Part::in_stand_in);
  const Need need = is_done ? Need::kNothing : Need::kCharge;
  if (!exchange.AdmitOrRefuse(need)) return;
  const std::optional<Reports::Result> result = exchange.site.reports().Apply(*report, exchange.query, exchange.now);
  if (!result) return;
  if (result->outcome == ReportOutcome::kFailed) return exchange.Refuse(503, result->error);
  ReplyToChange(exchange, {{"counted", result->outcome == ReportOutcome::kCounted}}, need);
}

void ServeReset(Exchange& exchange) {
  const std::optional<WantedPart> wanted = ReadBodyOrRefuse(
      exchange, [](const Json& document) { return ReadLimiterAndKey({document, "a reset", {"limiter", "key"}}); });
  if (!wanted || !RequireLimiter(exchange, wanted->limiter) || !exchange.AdmitOrRefuse(Need::kCharge)) return;
  if (FindLimiterOrRefuse(exchange, *wanted) == nullptr) return;
  RunChange(exchange, {{"ratelimit.reset", wanted->limiter, wanted->key}}, Need::kCharge);
}

}  // namespace hotkv::http
