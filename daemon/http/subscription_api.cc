// POST /v1/assign, /v1/anchor and /v1/grant. Each turns its body into the command of that name, which checks the rest.
#include <string>
#include <vector>

#include "daemon/http/handlers.h"
#include "daemon/http/json_body.h"

namespace hotkv::http {
namespace {

using CommandWords = std::vector<std::string>;

// Longer than any plan, mode or moment.
constexpr size_t kMaxWordBytes = 128;

std::string ReadMomentField(const ObjectReader& object, const std::string& field) {
  const Json& value = object.Value(field);
  if (!value.is_number() && !value.is_string()) throw BadBody(field + " must be a string, or Unix milliseconds");
  return value.is_number() ? value.dump() : object.Text(field, kMaxWordBytes);
}

CommandWords WithLimiters(const ObjectReader& object, CommandWords words) {
  const Json& names = object.Value("limiters");
  if (!names.is_array() || names.empty() || !std::ranges::all_of(names, &Json::is_string)) {
    throw BadBody("limiters must be a list of one or more names");
  }
  for (const Json& name : names) words.push_back(name.get<std::string>());
  return words;
}

void ServeCommand(Exchange& exchange, CommandWords (&read)(const Json&)) {
  const std::optional<CommandWords> words = ReadBodyOrRefuse(exchange, read);
  if (!words || !exchange.AdmitOrRefuse(Need::kSave)) return;
  RunChange(exchange, std::vector<std::string_view>(words->begin(), words->end()), Need::kSave);
}

CommandWords ReadAssignBody(const Json& body) {
  const ObjectReader object(body, "an assignment", {"key", "plan", "limiters"});
  return WithLimiters(object, {"ratelimit.assign", object.Text("key", kMaxKeyBytes),
                               object.Value("plan").is_null() ? "DEFAULT" : object.Text("plan", kMaxWordBytes)});
}

CommandWords ReadAnchorBody(const Json& body) {
  const ObjectReader object(body, "an anchor", {"key", "moment", "mode", "limiters"});
  return WithLimiters(object, {"ratelimit.anchor", object.Text("key", kMaxKeyBytes),
                               object.Value("moment").is_null() ? "DEFAULT" : ReadMomentField(object, "moment"),
                               object.Text("mode", kMaxWordBytes)});
}

CommandWords ReadGrantBody(const Json& body) {
  const ObjectReader object(body, "a grant", {"limiter", "key", "id", "units", "until"});
  CommandWords words = {"ratelimit.grant", object.Text("limiter", kMaxNameBytes), object.Text("key", kMaxKeyBytes),
                        object.Text("id", kMaxIdBytes), std::to_string(object.Integer("units", 0))};
  if (object.Has("until") && !object.Value("until").is_null())
    words.insert(words.end(), {"UNTIL", ReadMomentField(object, "until")});
  return words;
}

}  // namespace

void ServeAssign(Exchange& exchange) { ServeCommand(exchange, ReadAssignBody); }
void ServeAnchor(Exchange& exchange) { ServeCommand(exchange, ReadAnchorBody); }
void ServeGrant(Exchange& exchange) { ServeCommand(exchange, ReadGrantBody); }

}  // namespace hotkv::http
