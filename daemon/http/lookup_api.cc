// /v1/key, /v1/lookup and /v1/similar: what the status page tells of one key.
#include <algorithm>
#include <array>

#include "daemon/config/envoy_files.h"
#include "daemon/http/handlers.h"
#include "daemon/http/lookup/costs.h"
#include "daemon/http/lookup/limiter_walk.h"
#include "daemon/http/lookup/remedies.h"
#include "daemon/http/lookup/similar_keys.h"
#include "daemon/http/status_json.h"
#include "daemon/rules/keys.h"
#include "daemon/rules/meant_key.h"
#include "limiter/base/text.h"

namespace hotkv::http {
namespace {

struct AskedKey {
  std::string bytes;
  std::optional<int64_t> cost;
};

// Empty if the request is refused or postponed.
std::optional<AskedKey> AdmitAskedKey(Exchange& exchange) {
  const std::optional<std::string> key = exchange.request.Parameter("key");
  const std::optional<std::string> cost_text = exchange.request.Parameter("cost");
  const std::optional<int64_t> cost = cost_text ? ParseInteger(*cost_text) : std::nullopt;
  if (!key) {
    exchange.Refuse(400, "ERR give a key, as in ?key=alice");
  } else if (key->size() > kMaxKeyBytes) {
    exchange.Refuse(400, "ERR key too long (max 4096 bytes)");
  } else if (cost_text && cost.value_or(0) < 1) {
    exchange.Refuse(400, "ERR invalid cost (must be a whole number above 0)");
  } else if (exchange.AdmitOrRefuse(Need::kRead)) {
    return AskedKey{*key, cost};
  }
  return std::nullopt;
}

Json RemediesJson(const std::vector<Remedy>& remedies) {
  Json list = Json::array();
  for (const Remedy& remedy : remedies) list.push_back({{"advice", remedy.advice}, {"commands", remedy.commands}});
  return list;
}

// The ones that are spent next.
Json GrantsJson(std::span<const LiveGrant> grants) {
  constexpr size_t kMostShown = 10;
  Json list = Json::array();
  for (const auto& [id, units, left, until_ms] : grants.first(std::min(grants.size(), kMostShown))) {
    list.push_back(
        {{"id", NameJson(id)}, {"units", units}, {"left", left}, {"until_ms", until_ms ? Json(*until_ms) : Json()}});
  }
  return list;
}

// Without `costs`, no cost has an origin.
Json ReportJson(const Exchange& exchange, Limiter& limiter, std::string_view key, const Diagnosis& diagnosis,
                const Costs* costs) {
  constexpr auto kCauseNames =
      std::to_array<std::string_view>({"none", "limit", "ban", "usage", "holds", "max_keys", "max_memory"});
  const auto weighing_json = [&](const Weighing& weighing) -> Json {
    const std::string origin = costs != nullptr ? costs->OriginOf(weighing.cost, limiter, diagnosis) : "";
    return {{"cost", weighing.cost},
            {"cost_origin", JsonIf(!origin.empty(), origin)},
            {"decision", DecisionJson(weighing.decision)}};
  };
  const KeyStanding& standing = diagnosis.standing;
  Json report = weighing_json(diagnosis.main());
  report.update({
      {"limiter", LimiterJson(exchange, limiter)},
      {"key", NameJson(key)},
      {"recorded", diagnosis.recorded},
      {"cause", kCauseNames.at(static_cast<size_t>(diagnosis.cause))},
      {"other_costs", Json::array()},
      {"plan", JsonIf(!standing.plan.empty(), standing.plan)},
      {"override", standing.override_limit ? Json(*standing.override_limit) : Json()},
      {"override_ttl_ms", standing.override_ttl_ms ? Json(*standing.override_ttl_ms) : Json()},
      {"banned_ms", standing.banned_ms},
      {"held", standing.held.units},
      {"holds", standing.held.count},
      {"next_lapse_ms", standing.held.next_lapse_ms},
      {"last_period", diagnosis.last_period ? Json(*diagnosis.last_period) : Json()},
      {"period_start_ms", standing.period ? Json(standing.period->start_ms) : Json()},
      {"period_end_ms", standing.period ? Json(standing.period->end_ms) : Json()},
      {"anchor_ms", standing.anchor_ms ? Json(*standing.anchor_ms) : Json()},
      {"credits", standing.credits},
      {"paid", standing.paid},
      {"unpaid", standing.unpaid},
      {"grants", GrantsJson(standing.grants)},
      {"denied_lately", diagnosis.denials.units},
      {"remedies", RemediesJson(FindRemedies(limiter, key, diagnosis))},
      {"time_ms", exchange.now.wall_ms()},
  });
  for (const Weighing& other : std::span(diagnosis.weighings).subspan(1)) {
    report["other_costs"].push_back(weighing_json(other));
  }
  return report;
}

// Collects the reports on a typed key, and on the digests under which gates and Envoy's port count it.
class LookUp {
 public:
  LookUp(const Exchange& exchange, const AskedKey& asked)
      : exchange_(exchange),
        gates_(exchange.site.service().config.gates),
        typed_(asked.bytes),
        costs_(exchange.site.gates(), asked.cost) {}

  // Returns the work that it took.
  size_t Search(Limiter& limiter) {
    work_ = 0;
    std::set<std::string> digests = rules::FindHashedKeys(gates_, limiter.name(), typed_);
    if (rules::KeyRoom room; exchange_.site.service().config.envoy.hashed_limiters.contains(limiter.name())) {
      digests.emplace(rules::DigestKey(typed_, room));
    }
    for (const std::string& digest : digests) Report(limiter, digest, std::nullopt, /*only_if_recorded=*/false);
    const std::optional<rules::MeantKey> meant = rules::FindMeantKey(gates_, limiter.name(), typed_);
    // A limiter that is full would refuse the typed key as a new one, but is only ever asked for the digest.
    Report(limiter, typed_, meant, /*only_if_recorded=*/meant && !digests.empty());
    return work_;
  }

  const Json& reports() const { return reports_; }

 private:
  void Report(Limiter& limiter, std::string_view key, const std::optional<rules::MeantKey>& meant,
              bool only_if_recorded) {
    constexpr size_t kWorkOfReport = 250;
    work_ += WorkOfLookUp(exchange_) + (typed_.size() / 256);
    // In a limiter that is full, Diagnose may sweep a shard.
    if (limiter.FindLackOfRoom() != Failure::kNone) work_ += std::min(limiter.entry_count(), kMaxShardEntries);
    CostsToWeigh costs = costs_.For(limiter);
    costs.limit = FindEnvoyLimit(exchange_.site.service().config.envoy, limiter, typed_);
    const std::optional<Diagnosis> diagnosis = exchange_.query.Diagnose(limiter, key, costs, exchange_.operation());
    if (!diagnosis || (!diagnosis->recorded && (only_if_recorded || diagnosis->cause == Cause::kNone))) return;
    Json report = ReportJson(exchange_, limiter, key, *diagnosis, &costs_);
    report["stray"] = meant && diagnosis->has_idle_limit ? Json(meant->advice) : Json();
    reports_.push_back(std::move(report));
    work_ += kWorkOfReport + (key.size() / 8);
  }

  const Exchange& exchange_;
  std::span<const DeclaredGate> gates_;
  std::string_view typed_;
  Costs costs_;
  size_t work_ = 0;
  Json reports_ = Json::array();
};

}  // namespace

void ServeKey(Exchange& exchange) {
  const std::optional<std::string> name = exchange.request.Parameter("limiter");
  if (!name || !exchange.request.Parameter("key")) {
    return exchange.Refuse(400, "ERR give both, as in /v1/key?limiter=api&key=alice");
  }
  const std::optional<AskedKey> asked = AdmitAskedKey(exchange);
  if (!asked) return;
  Limiter* limiter = exchange.query.Find(*name, asked->bytes);
  if (exchange.LacksAnswer()) return exchange.RefuseUnlessWaiting();
  if (limiter == nullptr) return exchange.Refuse(404, "ERR limiter not found: " + Quoted(*name));
  const CostsToWeigh costs = {.usual = {asked->cost.value_or(1)},
                              .limit = FindEnvoyLimit(exchange.site.service().config.envoy, *limiter, asked->bytes)};
  const std::optional<Diagnosis> diagnosis =
      exchange.query.Diagnose(*limiter, asked->bytes, costs, exchange.operation());
  if (!diagnosis) return exchange.RefuseUnlessWaiting();
  exchange.Reply(kJson, BodyOf(ReportJson(exchange, *limiter, asked->bytes, *diagnosis, nullptr)));
}

void ServeLookUp(Exchange& exchange) {
  const std::optional<AskedKey> asked = AdmitAskedKey(exchange);
  if (!asked) return;
  LookUp look_up(exchange, *asked);
  size_t searched = 0;
  const std::optional<std::string> cursor = WalkLimiters(exchange, [&](Limiter& limiter, uint64_t /*hash*/) {
    ++searched;
    return Progress{.work = look_up.Search(limiter)};
  });
  if (!cursor) return;
  const Obstacle obstacle = FindRefusal(exchange.site.service(), Need::kCharge);
  exchange.Reply(kJson, BodyOf({{"key", NameJson(asked->bytes)},
                                {"reports", look_up.reports()},
                                {"searched", searched},
                                {"error_of_checks", obstacle != Obstacle::kNone ? Json(ErrorFor(obstacle)) : Json()},
                                {"cursor", *cursor}}));
}

void ServeSimilarKeys(Exchange& exchange) {
  const std::optional<AskedKey> asked = AdmitAskedKey(exchange);
  if (!asked) return;
  SimilarKeys similar(asked->bytes, exchange);
  const std::optional<std::string> cursor =
      WalkLimiters(exchange, [&](Limiter& limiter, uint64_t hash) { return similar.Search(limiter, hash); });
  if (!cursor) return;
  Json keys = Json::array();
  for (const auto& [key, difference] : similar.found()) {
    keys.push_back({{"key", NameJson(key)}, {"difference", difference}});
  }
  exchange.Reply(kJson, BodyOf({{"keys", std::move(keys)}, {"cursor", *cursor}}));
}

}  // namespace hotkv::http
