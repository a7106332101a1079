// /v1/status: the daemon's health and its busiest limiters, for the status page.
#include <algorithm>
#include <tuple>
#include <vector>

#include "daemon/http/handlers.h"
#include "daemon/http/status_json.h"
#include "daemon/service/config_warnings.h"

namespace hotkv::http {
namespace {

// Of all other limiters, a request reads only a few counts. The page's filter reaches them.
constexpr size_t kShownLimiters = 50;
constexpr size_t kShownKeys = 10;
constexpr size_t kNamedFullLimiters = 3;

// Denials come first, so that a limiter under attack is never crowded out by those with a lot of good traffic.
auto BusynessOf(const Limiter& limiter) {
  const Counters& counters = limiter.counters();
  const int64_t total = SaturatingAdd(counters.totals().allowed, counters.totals().denied);
  return std::tuple(counters.recent().denied, counters.has_denied_keys(), counters.recent().allowed, total,
                    limiter.id());
}

// Leaves them in the order of their names.
void KeepBusiest(std::vector<Limiter*>& limiters) {
  if (limiters.size() > kShownLimiters) {
    std::ranges::nth_element(limiters, limiters.begin() + kShownLimiters, std::greater(),
                             [](const Limiter* limiter) { return BusynessOf(*limiter); });
    limiters.resize(kShownLimiters);
  }
  std::ranges::sort(limiters, {}, &Limiter::name);
}

// The limiters that refuse new keys because of MAXKEYS, whatever the filter.
Json FullLimitersJson(const Registry& registry) {
  Json names = Json::array();
  size_t count = 0;
  for (const auto& [id, limiter] : registry.limiters()) {
    if (limiter->policy().shadow || limiter->FindLackOfRoom() != Failure::kMaxKeys) continue;
    if (++count <= kNamedFullLimiters) names.push_back(NameJson(limiter->name()));
  }
  return {{"count", count}, {"names", names}};
}

Json MostDeniedJson(const std::vector<Limiter*>& limiters, Now now) {
  std::vector<std::pair<const Limiter*, DeniedKey>> all;
  for (Limiter* limiter : limiters) {
    for (DeniedKey& denied : limiter->Top(kShownKeys, now)) all.emplace_back(limiter, std::move(denied));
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

Json GatesJson(const Exchange& exchange) {
  Json list = Json::array();
  for (const auto& [name, gate] : exchange.site.gates()) {
    list.push_back({{"name", name}, {"problems", FindGateProblems(gate.declared(), exchange.registry())}});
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

Json StoreJson(const Service& service, Now now) {
  const Persistence& persistence = service.persistence;
  return {{"durability", service.config.settings.durability},
          {"trouble", JsonIf(!persistence.health().trouble().empty(), persistence.health().trouble())},
          {"oldest_unsaved_ms", persistence.write_behind().OldestUnsavedAgeUs(now) / 1000},
          {"write_failures", persistence.health().write_failures()}};
}

}  // namespace

void ServeStatus(Exchange& exchange) {
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;
  const Service& service = exchange.site.service();
  Registry& registry = exchange.registry();
  const std::string filter = exchange.request.Parameter("filter").value_or("");
  std::vector<Limiter*> limiters;
  for (const auto& [id, limiter] : registry.limiters()) {
    if (PassesFilter(*limiter, filter)) limiters.push_back(limiter.get());
  }
  const size_t matching = limiters.size();
  KeepBusiest(limiters);

  const ClientLoads loads = exchange.site.loads();
  Json status = {{"version", HOTKV_VERSION},
                 {"uptime_ms", (service.clock.BootTimeUs(exchange.now) - service.started_us) / 1000},
                 {"reload_failed", service.stats.last_reload_failed},
                 {"resp_clients", loads.resp.connected},
                 {"http_clients", loads.http.connected},
                 {"memory_bytes", registry.memory().bytes()},
                 {"max_memory_bytes", service.config.settings.max_memory},
                 {"keys", registry.CountKeys()},
                 {"limiter_count", registry.limiters().size()},
                 {"matching", matching},
                 {"at_max_keys", FullLimitersJson(registry)},
                 {"resp_port", service.config.settings.port},
                 {"store", StoreJson(service, exchange.now)},
                 {"gates", GatesJson(exchange)},
                 {"stray_keys", StrayKeysJson(exchange)},
                 {"most_denied", MostDeniedJson(limiters, exchange.now)},
                 {"limiters", Json::array()}};
  for (Limiter* limiter : limiters) status["limiters"].push_back(LimiterJson(*limiter, exchange.operation()));
  exchange.Reply(kJson, BodyOf(status));
}

}  // namespace hotkv::http
