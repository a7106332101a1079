// /v1/events, which mirrors RATELIMIT.EVENTS.
#include <vector>

#include "daemon/http/event_json.h"
#include "daemon/http/handlers.h"

namespace hotkv::http {

void ServeEvents(Exchange& exchange) {
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;
  std::vector<std::string> words = {"ratelimit.events", exchange.request.Parameter("cursor").value_or("0")};
  for (const char* option : {"type", "limiter", "key", "since", "count"}) {
    if (const std::optional<std::string> value = exchange.request.Parameter(option))
      words.insert(words.end(), {option, *value});
  }
  const std::optional<ReplyValue> reply =
      exchange.RunCommand(std::vector<std::string_view>(words.begin(), words.end()));
  if (!reply) return;
  Json events = Json::array();
  for (const ReplyValue& event : (*reply)[3].items) events.push_back(EventJson(event));
  exchange.Reply(kJson, BodyOf({{"cursor", (*reply)[0].text},
                                {"more", (*reply)[1].number != 0},
                                {"lost", (*reply)[2].number != 0},
                                {"events", std::move(events)},
                                {"time_ms", exchange.now.wall_ms()}}));
}

}  // namespace hotkv::http
