// /v1/status and /v1/key, which the status page reads. page/api.js has their types.
#include <algorithm>
#include <variant>
#include <vector>

#include "daemon/http/escapes.h"
#include "daemon/http/handlers.h"
#include "daemon/http/json.h"
#include "daemon/service/config_warnings.h"
#include "limiter/account.h"
#include "limiter/policy_fields.h"
#include "limiter/text.h"

namespace hotkv::http {
namespace {

// These bound the work of a request, however many limiters there are. The page's filter reaches the others.
constexpr size_t kShownLimiters = 50;
constexpr size_t kShownKeys = 10;

// The text is for people, and the id brings the exact bytes back in a query.
Json NameJson(std::string_view bytes) { return {{"text", Readable(bytes)}, {"id", PercentEncoded(bytes)}}; }

template <typename Value>
Json JsonIf(bool present, const Value& value) {
  return present ? Json(value) : Json();
}

Json ValueJson(std::monostate /*unset*/) { return nullptr; }
Json ValueJson(const auto& value) { return value; }

Json LimiterJson(Limiter& limiter, const Operation& operation) {
  Json json = {{"serial", limiter.id()},
               {"name", NameJson(limiter.name())},
               {"keys", limiter.keys().size()},
               {"allowed", limiter.tally().totals.allowed},
               {"denied", limiter.tally().totals.denied}};
  for (const PolicyField& field : PolicyFields()) {
    json[std::string(field.name)] =
        std::visit([](const auto& value) { return ValueJson(value); }, field.Shown(limiter.policy()));
  }
  // For a calendar unit, this is the length of the current period.
  json["window_ms"] = limiter.WindowMs(operation);
  return json;
}

// Keeps those with the most traffic so far, in the order of their names.
void KeepBusiest(std::vector<Limiter*>& limiters) {
  if (limiters.size() > kShownLimiters) {
    std::ranges::nth_element(limiters, limiters.begin() + kShownLimiters, {}, [](const Limiter* limiter) {
      return std::pair(-SaturatingAdd(limiter->tally().totals.allowed, limiter->tally().totals.denied), limiter->id());
    });
    limiters.resize(kShownLimiters);
  }
  std::ranges::sort(limiters, {}, &Limiter::name);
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
    if (limiter->name().find(filter) != std::string::npos) limiters.push_back(limiter.get());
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
                 {"store", StoreJson(service, exchange.now)},
                 {"gates", GatesJson(exchange)},
                 {"most_denied", MostDeniedJson(limiters, exchange.now)},
                 {"limiters", Json::array()}};
  for (Limiter* limiter : limiters) status["limiters"].push_back(LimiterJson(*limiter, exchange.operation()));
  exchange.Reply(kJson, BodyOf(status));
}

void ServeKey(Exchange& exchange) {
  const std::optional<std::string> name = exchange.request.Parameter("limiter");
  const std::optional<std::string> bytes = exchange.request.Parameter("key");
  if (!name || !bytes) return exchange.Refuse(400, "ERR give both, as in /v1/key?limiter=api&key=alice");
  if (bytes->size() > kMaxKeyBytes) return exchange.Refuse(400, "ERR key too long (max 4096 bytes)");
  if (!exchange.AdmitOrRefuse(Need::kRead)) return;
  Limiter* limiter = exchange.registry().Find(*name);
  if (limiter == nullptr) return exchange.Refuse(404, "ERR limiter not found: " + Quoted(*name));

  const Key key = limiter->Hash(*bytes);
  const OverrideRecord* own = limiter->OverrideOf(key, exchange.now.steady_us);
  // Weighed, not peeked, so that a shadow limiter shows what it would do.
  exchange.Reply(kJson, BodyOf({{"limiter", LimiterJson(*limiter, exchange.operation())},
                                {"key", NameJson(*bytes)},
                                {"decision", DecisionJson(Account(*limiter, key, exchange.operation()).Weigh(1))},
                                {"override", own != nullptr ? Json(own->limit) : Json()},
                                {"time_ms", exchange.now.wall_ms()}}));
}

}  // namespace hotkv::http
