// /v1/events, which mirrors RATELIMIT.EVENTS.
#include <vector>

#include "daemon/http/escapes.h"
#include "daemon/http/handlers.h"
#include "daemon/http/json.h"

namespace hotkv::http {
namespace {

Json EventJson(const ReplyValue& fields) {
  Json event = Json::object();
  for (size_t at = 1; at < fields.items.size(); at += 2) {
    const std::string& name = fields[at - 1].text;
    const ReplyValue& value = fields[at];
    const bool is_text = value.type == ReplyValue::Type::kBulk;
    Json& field = event[name];
    if (is_text) field = value.text;
    if (value.type == ReplyValue::Type::kInteger) field = name == "shadow" ? Json(value.number != 0) : Json(value.number);
    // JSON cannot hold bytes that are not UTF-8.
    if (name == "limiter" || name == "key") event[name + "_id"] = is_text ? Json(PercentEncoded(value.text)) : Json();
  }
  return event;
}

}  // namespace

void ServeEvents(Exchange& exchange) {
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;
  std::vector<std::string> words = {"ratelimit.events", exchange.request.Parameter("cursor").value_or("0")};
  for (const char* option : {"type", "limiter", "key", "since", "count"}) {
    if (const std::optional<std::string> value = exchange.request.Parameter(option)) words.insert(words.end(), {option, *value});
  }
  const std::optional<ReplyValue> reply =
      exchange.query.RunCommand(std::vector<std::string_view>(words.begin(), words.end()), {}, exchange.operation());
  if (!reply) return exchange.RefuseUnlessWaiting();
  Json events = Json::array();
  for (const ReplyValue& event : (*reply)[3].items) events.push_back(EventJson(event));
  exchange.Reply(kJson, BodyOf({{"cursor", (*reply)[0].text},
                                {"more", (*reply)[1].number != 0},
                                {"lost", (*reply)[2].number != 0},
                                {"events", std::move(events)},
                                {"time_ms", exchange.now.wall_ms()}}));
}

}  // namespace hotkv::http
