// /v1/refusals: one page of denied events as sums, since a week's events are too many for the status page to fetch.
#include <algorithm>
#include <map>
#include <tuple>
#include <vector>

#include "daemon/http/handlers.h"
#include "daemon/http/status_json.h"
#include "limiter/base/text.h"
#include "limiter/events/event_search.h"

namespace hotkv::http {
namespace {

// For each sum.
constexpr size_t kMostRefusedKeys = 20;

const ReplyValue& FieldOfEvent(const ReplyValue& event, std::string_view name) {
  size_t at = 0;
  while (at < event.items.size() && event[at].text != name) at += 2;
  return event[at + 1];
}

std::optional<std::string_view> TextOfEvent(const ReplyValue& event, std::string_view name) {
  const ReplyValue& field = FieldOfEvent(event, name);
  return field.type == ReplyValue::Type::kBulk ? std::optional<std::string_view>(field.text) : std::nullopt;
}

// What refusals have in common if they are summed.
struct RefusalKind {
  static RefusalKind Of(const ReplyValue& event, int64_t step_ms) {
    const std::optional<std::string_view> limiter = TextOfEvent(event, "limiter");
    return {.step = FieldOfEvent(event, "last_ms").number / step_ms,
            .limiter = limiter,
            .gate = limiter ? std::nullopt : TextOfEvent(event, "gate"),
            .rule = limiter ? std::nullopt : TextOfEvent(event, "rule"),
            .cause = FieldOfEvent(event, "cause").text,
            .shadow = FieldOfEvent(event, "shadow").number != 0};
  }

  int64_t step;
  std::optional<std::string_view> limiter;
  // Only in the place of a limiter.
  std::optional<std::string_view> gate;
  std::optional<std::string_view> rule;
  std::string_view cause;
  bool shadow;

  auto operator<=>(const RefusalKind&) const = default;
};

struct RefusalTotal {
  void Add(const ReplyValue& event) {
    requests = SaturatingAdd(requests, FieldOfEvent(event, "requests").number);
    first_ms = std::min(first_ms, FieldOfEvent(event, "first_ms").number);
    last_ms = std::max(last_ms, FieldOfEvent(event, "last_ms").number);
  }

  int64_t requests = 0;
  int64_t first_ms = kMaxInteger;
  int64_t last_ms = 0;
};

class RefusalSum {
 public:
  // The event outlives it.
  void Add(const ReplyValue& event) {
    all_.Add(event);
    const std::optional<std::string_view> key = TextOfEvent(event, "key");
    (key ? keys_[*key] : unnamed_).Add(event);
  }

  Json ToJson(const RefusalKind& kind) const {
    std::vector<std::pair<std::string_view, RefusalTotal>> keys(keys_.begin(), keys_.end());
    std::ranges::sort(keys, {}, [](const auto& key) { return std::tuple(-key.second.requests, key.first); });
    Json most = Json::array();
    for (const auto& [key, total] : std::span(keys).first(std::min(keys.size(), kMostRefusedKeys))) {
      most.push_back({{"key", NameJson(key)}, {"requests", total.requests}, {"last_ms", total.last_ms}});
    }
    return {{"step", kind.step},
            {"limiter", kind.limiter ? NameJson(*kind.limiter) : Json()},
            {"gate", kind.gate ? Json(*kind.gate) : Json()},
            {"rule", kind.rule ? Json(*kind.rule) : Json()},
            {"cause", kind.cause},
            {"shadow", kind.shadow},
            {"requests", all_.requests},
            {"first_ms", all_.first_ms},
            {"last_ms", all_.last_ms},
            {"unnamed", unnamed_.requests},
            {"keys", std::move(most)}};
  }

 private:
  RefusalTotal all_;
  RefusalTotal unnamed_;
  std::map<std::string_view, RefusalTotal> keys_;
};

}  // namespace

void ServeRefusals(Exchange& exchange) {
  const Request& request = exchange.request;
  const std::optional<int64_t> step_ms = ParseInteger(request.Parameter("step").value_or("60000"));
  if (step_ms.value_or(0) < 1) return exchange.Refuse(400, "ERR invalid step (must be milliseconds > 0)");
  const std::optional<std::string> until = request.Parameter("until");
  const std::optional<int64_t> until_ms = until ? ParseInteger(*until) : kMaxInteger;
  if (!until_ms) return exchange.Refuse(400, "ERR invalid until (must be Unix milliseconds)");
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;

  std::string cursor = request.Parameter("cursor").value_or("0");
  // A reader that is not new is told if events after `since` have been thrown away.
  if (cursor == "0") cursor = EventCursor{.is_new = false}.Text();
  const std::string count = std::to_string(EventQuery::kMostEvents);
  std::vector<std::string_view> words = {"ratelimit.events", cursor, "TYPE", "denied", "COUNT", count};
  const std::optional<std::string> since = request.Parameter("since");
  if (since) words.insert(words.end(), {"SINCE", *since});
  const std::optional<ReplyValue> reply = exchange.RunCommand(words);
  if (!reply) return;

  bool has_more = (*reply)[1].number != 0;
  std::map<RefusalKind, RefusalSum> sums;
  for (const ReplyValue& event : (*reply)[3].items) {
    if (FieldOfEvent(event, "time_ms").number < *until_ms) {
      sums[RefusalKind::Of(event, *step_ms)].Add(event);
    } else {
      has_more = false;
    }
  }
  Json list = Json::array();
  for (const auto& [kind, sum] : sums) list.push_back(sum.ToJson(kind));
  exchange.Reply(kJson, BodyOf({{"cursor", (*reply)[0].text},
                                {"more", has_more},
                                {"lost", (*reply)[2].number != 0},
                                {"sums", std::move(list)},
                                {"time_ms", exchange.now.wall_ms()}}));
}

}  // namespace hotkv::http
