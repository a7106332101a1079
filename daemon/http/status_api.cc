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
constexpr size_t kShownKeys = 10;

// Denials come first, so that a limiter under attack is never crowded out by those with a lot of good traffic.
auto BusynessOf(const Figures& of, LimiterId id) {
  const int64_t total = SaturatingAdd(of.totals.allowed, of.totals.denied);
  return std::tuple(of.recent.denied, of.has_denied_keys, of.recent.allowed, total, id);
}

// Leaves them in the order of their names.
void KeepBusiest(const Service& service, std::vector<Limiter*>& limiters) {
  if (limiters.size() > kShownLimiters) {
    std::ranges::nth_element(limiters, limiters.begin() + kShownLimiters, std::greater(),
                             [&](const Limiter* of) { return BusynessOf(service.FiguresOf(*of), of->id()); });
    limiters.resize(kShownLimiters);
  }
  std::ranges::sort(limiters, {}, &Limiter::name);
}

Json MostDeniedJson(Exchange& exchange, const std::vector<Limiter*>& limiters) {
  std::vector<std::pair<const Limiter*, DeniedKey>> all;
  for (Limiter* limiter : limiters) {
    for (DeniedKey& denied : exchange.query.Top(*limiter, kShownKeys, exchange.operation()))
      all.emplace_back(limiter, std::move(denied));
  }
  std::ranges::sort(all, {}, [](const auto& entry) {
    return std::tuple(-entry.second.units, std::string_view(entry.first->name()), std::string_view(entry.second.key));
  });
  all.resize(std::min(all.size(), kShownKeys));
  Json list = Json::array();
  for (const auto& [limiter, denied] : all) {
    list.push_back({{"limiter", NameJson(limiter->name())},
                    {"key", NameJson(denied.key)},
                    {"units", denied.units},
                    {"shadow", limiter->policy().shadow}});
  }
  return list;
}

Json StrayKeysJson(const Exchange& exchange) {
  const Service& service = exchange.site.service();
  Json list = Json::array();
  for (const auto& [limiter, key, meant] :
       service.stray_keys.List(service.config, exchange.registry(), exchange.operation())) {
    list.push_back({{"limiter", NameJson(limiter)}, {"key", NameJson(key)}, {"advice", meant.advice}});
  }
  return list;
}

}  // namespace

void ServeStatus(Exchange& exchange) {
  if (!exchange.AdmitOrRefuse(Need::kRead) || !exchange.query.Refresh()) return;
  Service& service = exchange.site.service();
  Registry& registry = exchange.registry();
  const std::string filter = exchange.request.Parameter("filter").value_or("");
  std::vector<Limiter*> limiters;
  for (const auto& [id, limiter] : registry.limiters()) {
    if (PassesFilter(*limiter, filter)) limiters.push_back(limiter.get());
  }
  const size_t matching = limiters.size();
  KeepBusiest(service, limiters);
  const Json most_denied = MostDeniedJson(exchange, limiters);
  if (exchange.query.waiting()) return;

  const ClientLoads loads = exchange.site.loads();
  Json status = {{"uptime_ms", (service.clock.BootTimeUs(exchange.now) - service.started_us) / 1000},
                 {"resp_clients", loads.resp.connected},
                 {"http_clients", loads.http.connected},
                 {"matching", matching},
                 {"resp_port", service.config.settings.port},
                 {"stray_keys", StrayKeysJson(exchange)},
                 {"most_denied", most_denied},
                 {"gates", Json::array()},
                 {"troubles", Json::array()},
                 {"limiters", Json::array()}};
  for (const auto& [name, gate] : exchange.site.gates()) status["gates"].push_back({{"name", name}});
  const std::vector<Trouble> troubles = FindTroubles(service);
  for (const Trouble& trouble : troubles)
    status["troubles"].push_back({{"kind", trouble.kind_name()}, {"text", trouble.text}});
  for (const FigureSection& section : ReadFigures(service, troubles, exchange.now)) {
    for (const Figure& figure : section.figures)
      status["figures"][std::string(figure.name)] = std::visit([](const auto& of) { return Json(of); }, figure.value);
  }
  for (Limiter* limiter : limiters) status["limiters"].push_back(LimiterJson(exchange, *limiter));
  exchange.Reply(kJson, BodyOf(status));
}

}  // namespace hotkv::http
