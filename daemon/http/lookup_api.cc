// /v1/key, /v1/lookup and /v1/similar: what the status page tells of one key.
#include <algorithm>

#include "daemon/http/handlers.h"
#include "daemon/http/lookup/limiter_walk.h"
#include "daemon/http/lookup/remedies.h"
#include "daemon/http/lookup/similar_keys.h"
#include "daemon/http/status_json.h"
#include "daemon/rules/meant_key.h"
#include "limiter/account.h"
#include "limiter/text.h"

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

Json WeighingJson(const Weighing& weighing) {
  return {{"cost", weighing.cost.units},
          {"cost_origin", JsonIf(!weighing.cost.origin.empty(), weighing.cost.origin)},
          {"decision", DecisionJson(weighing.decision)}};
}

Json ReportJson(Limiter& limiter, const Key& key, const Diagnosis& diagnosis, const Operation& operation) {
  const KeyStanding& standing = diagnosis.standing;
  Json report = WeighingJson(diagnosis.main());
  report.update({
      {"limiter", LimiterJson(limiter, operation)},
      {"key", NameJson(key.bytes)},
      {"recorded", IsRecorded(limiter, key, operation)},
      {"cause", NameOfCause(diagnosis.cause)},
      {"other_costs", Json::array()},
      {"plan", JsonIf(!standing.plan.empty(), standing.plan)},
      {"override", standing.override_limit ? Json(*standing.override_limit) : Json()},
      {"override_ttl_ms", standing.override_ttl_ms ? Json(*standing.override_ttl_ms) : Json()},
      {"banned_ms", standing.banned_ms},
      {"held", standing.held.units},
      {"holds", standing.held.count},
      {"next_lapse_ms", standing.held.next_lapse_ms},
      {"last_period", JsonIf(limiter.policy().keep > 0, Account(limiter, key, operation).UsedInClosedPeriod(1))},
      {"denied_lately", limiter.DenialsOf(key, operation.now).units},
      {"remedies", RemediesJson(FindRemedies(limiter, key.bytes, diagnosis))},
      {"time_ms", operation.now.wall_ms()},
  });
  for (const Weighing& other : std::span(diagnosis.weighings).subspan(1)) {
    report["other_costs"].push_back(WeighingJson(other));
  }
  return report;
}

// Collects the reports on a typed key, and on the digests under which gates count it.
class LookUp {
 public:
  LookUp(const Exchange& exchange, const AskedKey& asked)
      : gates_(exchange.site.service().config.gates),
        typed_(asked.bytes),
        operation_(exchange.operation()),
        costs_(exchange.site.gates(), asked.cost) {}

  // Returns the work that it took.
  size_t Search(Limiter& limiter) {
    const std::set<std::string> digests = rules::FindHashedKeys(gates_, limiter.name(), typed_);
    size_t work = 0;
    for (const std::string& digest : digests) work += Report(limiter, digest, std::nullopt);
    const std::optional<rules::MeantKey> meant = rules::FindMeantKey(gates_, limiter.name(), typed_);
    // A limiter that is full would refuse the typed key as a new one, but is only ever asked for the digest.
    if (meant && !digests.empty() && !IsRecorded(limiter, limiter.Hash(typed_), operation_)) return work;
    return work + Report(limiter, typed_, meant);
  }

  const Json& reports() const { return reports_; }

 private:
  size_t Report(Limiter& limiter, std::string_view bytes, const std::optional<rules::MeantKey>& meant) {
    constexpr size_t kWorkOfReport = 250;
    size_t work = kWorkOfLookUp + (typed_.size() / 256);
    // In a limiter that is full, Diagnose may sweep a shard.
    if (limiter.FindLackOfRoom() != Failure::kNone) work += std::min(limiter.entry_count(), kMaxShardEntries);
    const Key key = limiter.Hash(bytes);
    const Diagnosis diagnosis = Diagnose(limiter, key, costs_.Of(limiter, key, operation_), operation_);
    if (diagnosis.cause == Cause::kNone && !IsRecorded(limiter, key, operation_)) return work;
    Json report = ReportJson(limiter, key, diagnosis, operation_);
    report["stray"] = meant && HasIdleLimit(limiter, key, operation_) ? Json(meant->advice) : Json();
    reports_.push_back(std::move(report));
    return work + kWorkOfReport + (bytes.size() / 8);
  }

  std::span<const DeclaredGate> gates_;
  std::string_view typed_;
  Operation operation_;
  Costs costs_;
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
  Limiter* limiter = exchange.registry().Find(*name);
  if (limiter == nullptr) return exchange.Refuse(404, "ERR limiter not found: " + Quoted(*name));

  const Operation operation = exchange.operation();
  const Key key = limiter->Hash(asked->bytes);
  const Cost cost = {asked->cost.value_or(1)};
  exchange.Reply(kJson, BodyOf(ReportJson(*limiter, key, Diagnose(*limiter, key, {&cost, 1}, operation), operation)));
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
  const Operation operation = exchange.operation();
  SimilarKeys similar(asked->bytes, exchange.site.gates(), operation);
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
