// /v1/status: the daemon's health and its busiest limiters, for the status page.
#include <algorithm>
#include <tuple>
#include <variant>
#include <vector>

#include "daemon/http/handlers.h"
#include "daemon/http/status_json.h"
#include "daemon/service/health/figure_table.h"

namespace hotkv::http {
namespace {

// Of all other limiters, a request reads only a few counts. The page's filter reaches them.
constexpr size_t kShownLimiters = 50;

// Denials come first, so that a limiter under attack is never crowded out by those with a lot of good traffic.
auto RankOf(const Figures& of, std::string_view order, LimiterId id) {
  int64_t first = of.at_max_keys ? kMaxInteger : of.recent.denied;
  if (order == "keys") first = of.keys;
  if (order == "allowed") first = of.recent.allowed;
  const int64_t total = SaturatingAdd(of.totals.allowed, of.totals.denied);
  return std::tuple(first, of.has_denied_keys, of.recent.allowed, total, id);
}

// Leaves them in the order of their names.
void KeepFirst(const Service& service, std::string_view order, std::vector<Limiter*>& limiters) {
  if (limiters.size() > kShownLimiters) {
    const auto end = limiters.begin() + kShownLimiters;
    if (order == "name") {
      std::ranges::nth_element(limiters, end, {}, &Limiter::name);
    } else {
      std::ranges::nth_element(limiters, end, std::greater(),
                               [&](const Limiter* of) { return RankOf(service.FiguresOf(*of), order, of->id()); });
    }
    limiters.resize(kShownLimiters);
  }
  std::ranges::sort(limiters, {}, &Limiter::name);
}

Json StrayKeysJson(const Exchange& exchange) {
  const Service& service = exchange.site.service();
  Json list = Json::array();
  for (const auto& [limiter, key, meant] :
       service.stray_keys.List(service.config, exchange.scope(), exchange.registry(), exchange.operation())) {
    list.push_back({{"limiter", NameJson(limiter)}, {"key", NameJson(key)}, {"advice", meant.advice}});
  }
  return list;
}

}  // namespace

void ServeStatus(Exchange& exchange) {
  if (!exchange.AdmitOrRefuse(Need::kRead) || !exchange.query.Refresh()) return;
  Service& service = exchange.site.service();
  Registry& registry = exchange.registry();
  const Scope& scope = exchange.scope();
  const std::string filter = exchange.request.Parameter("filter").value_or("");
  std::vector<Limiter*> limiters;
  for (const auto& [id, limiter] : registry.limiters()) {
    if (scope.Has(limiter->name()) && PassesFilter(*limiter, filter)) limiters.push_back(limiter.get());
  }
  const size_t matching = limiters.size();
  KeepFirst(service, exchange.request.Parameter("order").value_or(""), limiters);

  const ClientLoads loads = exchange.site.loads();
  Json status = {{"uptime_ms", (service.clock.BootTimeUs(exchange.now) - service.started_us) / 1000},
                 {"resp_clients", loads.resp.connected},
                 {"http_clients", loads.http.connected},
                 {"matching", matching},
                 {"resp_port", service.config.settings.port},
                 {"stray_keys", StrayKeysJson(exchange)},
                 {"time_ms", exchange.now.wall_ms()},
                 {"gates", Json::array()},
                 {"troubles", Json::array()},
                 {"limiters", Json::array()}};
  for (const auto& [name, gate] : exchange.site.gates()) {
    if (scope.HasGate(name)) status["gates"].push_back({{"name", name}});
  }
  const std::vector<Trouble> troubles = FindTroubles(service, scope);
  for (const Trouble& trouble : troubles)
    status["troubles"].push_back({{"kind", trouble.kind_name()}, {"text", trouble.text}});
  for (const FigureSection& section : ReadFigures(service, scope, troubles, exchange.now)) {
    for (const Figure& figure : section.figures)
      status["figures"][std::string(figure.name)] = std::visit([](const auto& of) { return Json(of); }, figure.value);
  }
  for (Limiter* limiter : limiters) status["limiters"].push_back(LimiterJson(exchange, *limiter));
  exchange.Reply(kJson, BodyOf(status));
}

}  // namespace hotkv::http
