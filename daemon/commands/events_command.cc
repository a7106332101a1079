#include "daemon/commands/events_command.h"

#include <algorithm>
#include <vector>

#include "daemon/commands/checks.h"
#include "daemon/commands/handlers.h"
#include "limiter/base/text.h"
#include "limiter/time/moment.h"

namespace hotkv {
namespace {

// Returns the error, or no text.
std::string ReadEventOption(std::string_view option, std::string_view value, EventQuery& query, Moment& since) {
  if (EqualsIgnoringCase(option, "TYPE")) {
    const auto* name = std::ranges::find_if(kEventTypeNames, [&](auto of) { return EqualsIgnoringCase(of, value); });
    if (name == kEventTypeNames.end()) return "ERR invalid TYPE (must be threshold, ban or denied)";
    query.type = static_cast<EventType>(name - kEventTypeNames.begin());
  } else if (EqualsIgnoringCase(option, "LIMITER")) {
    query.limiter = value;
    if (value.size() - TagBytes(value) > kMaxNameBytes) return "ERR name too long (max 256 bytes)";
  } else if (EqualsIgnoringCase(option, "KEY")) {
    query.key = value;
    if (value.size() > kMaxKeyBytes) return "ERR key too long (max 4096 bytes)";
  } else if (EqualsIgnoringCase(option, "SINCE")) {
    since = ParseMoment(value);
    if (!since.fault.empty()) return "ERR invalid SINCE: " + Quoted(value) + " " + std::string(since.fault);
  } else if (EqualsIgnoringCase(option, "COUNT")) {
    query.count = std::min(ParseInteger(value).value_or(0), EventQuery::kMostEvents);
    if (query.count < 1) return "ERR invalid COUNT (must be > 0)";
  } else {
    return std::string(kSyntaxError);
  }
  return "";
}

// Collects the fields, since a map starts with their number.
class EventFields {
 public:
  void Add(std::string_view name, int64_t number) { fields_.emplace_back(name, number); }
  void Add(std::string_view name, std::optional<std::string_view> text) {
    fields_.emplace_back(name, text ? Value(*text) : Value());
  }
  void AddIfKnown(std::string_view name, int64_t number) {
    number == kNotKnown ? Add(name, std::nullopt) : Add(name, number);
  }
  void AddIfAny(std::string_view name, std::string_view text) {
    text.empty() ? Add(name, std::nullopt) : Add(name, text);
  }

  void WriteTo(Reply& reply) const {
    reply.Map(fields_.size());
    for (const auto& [name, value] : fields_) {
      reply.Bulk(name);
      if (const auto* number = std::get_if<int64_t>(&value)) reply.Integer(*number);
      if (const auto* text = std::get_if<std::string_view>(&value)) reply.Bulk(*text);
      if (std::holds_alternative<std::monostate>(value)) reply.Null();
    }
  }

 private:
  using Value = std::variant<std::monostate, int64_t, std::string_view>;

  std::vector<std::pair<std::string_view, Value>> fields_;
};

void WriteEvent(Reply& reply, std::string_view id, const Event& event) {
  EventFields fields;
  fields.Add("id", id);
  fields.Add("time_ms", event.time_ms);
  fields.Add("type", kEventTypeNames.at(static_cast<size_t>(event.type)));
  fields.Add("limiter", event.has_limiter ? std::optional(event.limiter) : std::nullopt);
  fields.Add("key", event.key);
  switch (event.type) {
    case EventType::kThreshold:
      fields.Add("percent", event.percent);
      fields.Add("used", event.used);
      fields.Add("limit", event.limit);
      fields.AddIfAny("plan", event.plan);
      fields.Add("period_end_ms", event.period_end_ms);
      break;
    case EventType::kBan:
      fields.Add("banned_ms", event.banned_ms);
      fields.Add("count", event.count);
      break;
    case EventType::kDenied:
      fields.Add("cause", kRefusalCauseNames.at(static_cast<size_t>(event.cause)));
      fields.Add("requests", event.requests);
      fields.Add("units", event.units);
      fields.Add("first_ms", event.first_ms);
      fields.Add("last_ms", event.last_ms);
      fields.Add("cost", event.cost);
      fields.AddIfKnown("used", event.used);
      fields.AddIfKnown("limit", event.limit);
      fields.AddIfAny("gate", event.gate);
      fields.AddIfAny("rule", event.rule);
      break;
  }
  fields.Add("shadow", event.shadow ? 1 : 0);
  fields.WriteTo(reply);
}

}  // namespace

std::variant<EventQuery, std::string> ReadEventQuery(Arguments arguments, Catalog& catalog, const Scope& scope) {
  std::optional<EventCursor> cursor = EventCursor::Parse(arguments[1]);
  if (!cursor) return "ERR invalid cursor (must be 0, or one that a reply has given)";
  if (arguments.size() % 2 != 0) return std::string(kSyntaxError);
  EventQuery query = {.cursor = *std::move(cursor), .scope = scope};
  Moment since;
  for (size_t at = 2; at < arguments.size(); at += 2) {
    if (std::string error = ReadEventOption(arguments[at], arguments[at + 1], query, since); !error.empty())
      return error;
  }
  const Limiter* limiter = since.is_date && query.limiter ? catalog.Find(*query.limiter) : nullptr;
  query.since_ms = limiter != nullptr ? since.In(ZoneOf(limiter->policy(), limiter->tally().period.span)) : since.ms;
  return query;
}

void RunEvents(const Call& call) {
  const auto read = ReadEventQuery(call.arguments, call.catalog, call.scope());
  if (const auto* error = std::get_if<std::string>(&read)) return call.reply.Error(*error);
  const auto& query = std::get<EventQuery>(read);
  const FoundEvents found = call.fetched->EventsFor(query);
  if (!Require(call, found.error.empty(), found.error)) return;
  const EventPage page = EventPage::Merge(query, found.pages);
  call.reply.Array(4);
  call.reply.Bulk(page.next.Text());
  call.reply.Integer(page.has_more ? 1 : 0);
  call.reply.Integer(page.has_lost ? 1 : 0);
  call.reply.Array(page.entries.size());
  for (const auto& [id, event] : page.entries) WriteEvent(call.reply, id, event);
}

}  // namespace hotkv
