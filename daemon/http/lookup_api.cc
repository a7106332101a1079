// /v1/key, /v1/lookup and /v1/similar: what the status page tells of one key.
#include <algorithm>
#include <array>

#include "daemon/config/envoy_files.h"
#include "daemon/http/access.h"
#include "daemon/http/handlers.h"
#include "daemon/http/lookup/gate_findings.h"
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

Json ClosedUsageJson(std::span<const ClosedUsage> closed) {
  Json list = Json::array();
  for (const auto& [span, used, limit, plan, paid, unpaid] : closed) {
    list.push_back({{"start_ms", span.start_ms},
                    {"end_ms", span.end_ms},
                    {"used", used},
                    {"limit", limit},
                    {"plan", JsonIf(!plan.empty(), plan)},
                    {"paid", paid},
                    {"unpaid", unpaid}});
  }
  return list;
}

Json ReportJson(const Exchange& exchange, Limiter& limiter, std::string_view key, const Diagnosis& diagnosis) {
  constexpr auto kCauseNames =
      std::to_array<std::string_view>({"none", "limit", "ban", "usage", "holds", "max_keys", "max_memory"});
  const KeyStanding& standing = diagnosis.standing;
  return {
      {"limiter", LimiterJson(exchange, limiter)},
      {"key", NameJson(key)},
      {"recorded", diagnosis.recorded},
      {"cause", kCauseNames.at(static_cast<size_t>(diagnosis.cause))},
      {"cost", diagnosis.cost},
      {"decision", DecisionJson(diagnosis.decision)},
      {"new_ban_ms", diagnosis.new_ban_ms},
      {"plan", JsonIf(!standing.plan.empty(), standing.plan)},
      {"override", standing.override_limit ? Json(*standing.override_limit) : Json()},
      {"override_ttl_ms", standing.override_ttl_ms ? Json(*standing.override_ttl_ms) : Json()},
      {"banned_ms", standing.banned_ms},
      {"held", standing.held.units},
      {"holds", standing.held.count},
      {"next_lapse_ms", standing.held.next_lapse_ms},
      {"closed", ClosedUsageJson(diagnosis.closed)},
      {"period_start_ms", standing.period ? Json(standing.period->start_ms) : Json()},
      {"period_end_ms", standing.period ? Json(standing.period->end_ms) : Json()},
      {"anchor_ms", standing.anchor_ms ? Json(*standing.anchor_ms) : Json()},
      {"credits", standing.credits},
      {"paid", standing.paid},
      {"unpaid", standing.unpaid},
      {"grants", GrantsJson(standing.grants)},
      {"denied_lately", diagnosis.denied_lately},
      {"remedies", RemediesJson(FindRemedies(limiter, key, diagnosis, exchange.now.wall_ms()))},
      {"time_ms", exchange.now.wall_ms()},
  };
}

// Collects the reports on a typed key, and on the digests and networks under which gates and Envoy's port count it.
class LookUp {
 public:
  LookUp(const Exchange& exchange, const AskedKey& asked)
      : exchange_(exchange),
        config_(exchange.site.service().config),
        typed_(asked.bytes),
        cost_(asked.cost.value_or(1)),
        keys_(FindAddressKeys(exchange.site.gates(), typed_)),
        is_address_(!keys_.empty()) {
    keys_.emplace(typed_);
  }

  // Returns the work that it took.
  size_t Search(Limiter& limiter) {
    work_ = 0;
    std::set<std::string> others = rules::FindHashedKeys(config_.gates, limiter.name(), typed_);
    if (rules::KeyRoom room; config_.envoy.hashed_limiters.contains(limiter.name())) {
      others.emplace(rules::DigestKey(typed_, room));
    }
    if (is_address_) others.merge(FindAddressKeys(exchange_.site.gates(), typed_, limiter.name()));
    others.erase(std::string(typed_));
    for (const std::string& key : others) Report(limiter, key, std::nullopt, /*only_if_recorded=*/false);
    const std::optional<rules::MeantKey> meant = rules::FindMeantKey(config_.gates, limiter.name(), typed_);
    // A limiter that is full would refuse the typed key as a new one, but is only ever asked for the other.
    Report(limiter, typed_, meant, /*only_if_recorded=*/meant && !others.empty());
    keys_.merge(others);
    return work_;
  }

  const Json& reports() const { return reports_; }
  // Those under which its refusals may be on record.
  const std::set<std::string>& keys() const { return keys_; }

 private:
  void Report(Limiter& limiter, std::string_view key, const std::optional<rules::MeantKey>& meant,
              bool only_if_recorded) {
    constexpr size_t kWorkOfReport = 250;
    work_ += WorkOfLookUp(exchange_) + (typed_.size() / 256);
    // In a limiter that is full, Diagnose may sweep a shard.
    if (limiter.FindLackOfRoom() != Failure::kNone) work_ += std::min(limiter.entry_count(), kMaxShardEntries);
    const auto diagnose = [&](int64_t cost) {
      const Probe probe = {cost, FindEnvoyLimit(config_.envoy, limiter, typed_)};
      return exchange_.query.Diagnose(limiter, key, probe, exchange_.operation());
    };
    std::optional<Diagnosis> diagnosis = diagnose(cost_);
    // The cost would never fit in many limiters that have nothing to do with the key.
    if (diagnosis && !diagnosis->recorded && diagnosis->cause == Cause::kLimit && cost_ > 1) diagnosis = diagnose(1);
    if (!diagnosis || (!diagnosis->recorded && (only_if_recorded || diagnosis->cause == Cause::kNone))) return;
    Json report = ReportJson(exchange_, limiter, key, *diagnosis);
    report["stray"] = meant && diagnosis->has_idle_limit ? Json(meant->advice) : Json();
    reports_.push_back(std::move(report));
    work_ += kWorkOfReport + (key.size() / 8);
  }

  const Exchange& exchange_;
  const Config& config_;
  std::string_view typed_;
  int64_t cost_;
  std::set<std::string> keys_;
  bool is_address_;
  size_t work_ = 0;
  Json reports_ = Json::array();
};

}  // namespace

void ServeKey(Exchange& exchange) {
  const std::optional<std::string> name = exchange.request.Parameter("limiter");
  if (!name || !exchange.request.Parameter("key")) {
    return exchange.Refuse(400, "ERR give both, as in /v1/key?limiter=api&key=alice");
  }
  if (!RequireLimiter(exchange, *name)) return;
  const std::optional<AskedKey> asked = AdmitAskedKey(exchange);
  if (!asked) return;
  Limiter* limiter = exchange.query.Find(*name, asked->bytes);
  if (exchange.LacksAnswer()) return exchange.RefuseUnlessWaiting();
  if (limiter == nullptr) return exchange.Refuse(404, "ERR limiter not found: " + Quoted(*name));
  const Probe probe = {asked->cost.value_or(1),
                       FindEnvoyLimit(exchange.site.service().config.envoy, *limiter, asked->bytes)};
  const std::optional<Diagnosis> diagnosis =
      exchange.query.Diagnose(*limiter, asked->bytes, probe, exchange.operation());
  if (!diagnosis) return exchange.RefuseUnlessWaiting();
  exchange.Reply(kJson, BodyOf(ReportJson(exchange, *limiter, asked->bytes, *diagnosis)));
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
  Json keys = Json::array();
  for (const std::string& key : look_up.keys()) keys.push_back(NameJson(key));
  exchange.Reply(kJson,
                 BodyOf({{"key", NameJson(asked->bytes)},
                         {"keys", std::move(keys)},
                         {"denying_rules", DenyingRulesJson(exchange.site.gates(), exchange.scope(), asked->bytes)},
                         {"indirect_rules", IndirectRulesJson(exchange.site.gates(), exchange.scope())},
                         {"time_ms", exchange.now.wall_ms()},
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
