#include "daemon/http/status_json.h"

#include <variant>

#include "daemon/http/escapes.h"
#include "daemon/rules/keys.h"
#include "limiter/policy/policy_fields.h"

namespace hotkv::http {
namespace {

Json ValueJson(std::monostate /*unset*/) { return nullptr; }
Json ValueJson(const auto& value) { return value; }

}  // namespace

Json NameJson(std::string_view bytes) { return {{"text", Readable(bytes)}, {"id", PercentEncoded(bytes)}}; }

Json LimiterJson(const Exchange& exchange, Limiter& limiter) {
  const Figures figures = exchange.site.service().FiguresOf(limiter);
  const Totals& totals = figures.totals;
  Json json = {{"serial", limiter.id()},  {"name", NameJson(limiter.name())},
               {"keys", figures.keys},    {"allowed", totals.allowed},
               {"denied", totals.denied}, {"denied_lately", figures.recent.denied}};
  // JavaScript rounds a number above 2^53.
  json["digits"] = {{"allowed", std::to_string(totals.allowed)}, {"denied", std::to_string(totals.denied)}};
  for (const PolicyField& field : PolicyFields()) {
    json[std::string(field.name)] =
        std::visit([](const auto& value) { return ValueJson(value); }, field.Shown(limiter.policy()));
  }
  // For a calendar unit, this is the length of the current period.
  json["window_ms"] = limiter.WindowMs(exchange.operation());
  return json;
}

bool PassesFilter(const Limiter& limiter, std::string_view text) {
  const std::string wanted = rules::Folded(text);
  return wanted.empty() || rules::Folded(limiter.name()).find(wanted) != std::string::npos ||
         rules::Folded(Readable(limiter.name())).find(wanted) != std::string::npos;
}

}  // namespace hotkv::http
