// Compares the whole state of the real limiters with the model's.
#include <set>

#include "limiter/base/text.h"
#include "limiter/requests/account.h"
#include "tests/model/model.h"
#include "tests/model/side_records.h"

namespace hotkv {
namespace {

std::string KeyDifference(const ModelLimiter& expected, Limiter& limiter, const Operation& operation) {
  SweepIfPeriodCameBack(limiter, operation);
  std::set<std::string> tracked;
  uint64_t first_hash = 0;
  do {
    limiter.keys().VisitShard(first_hash, [&tracked](const Entry& entry) { tracked.emplace(entry.key.view()); });
    first_hash = limiter.keys().ShardEnd(first_hash) + 1;
  } while (first_hash != 0);
  for (const std::string& key : expected.KeysInUse()) {
    if (!tracked.contains(key)) return "key " + Quoted(key) + " is not tracked";
  }

  tracked.merge(expected.KnownKeys());
  for (const std::string& key : tracked) {
    const Answer found = InfoOf(limiter, limiter.Hash(key), 1, operation);
    const Answer wanted = expected.Info(key, 1);
    if (found != wanted) return "key " + Quoted(key) + " is " + Describe(found) + ", not " + Describe(wanted);
  }
  return {};
}

// As DescribeSideRecords would give them. The limiter only hashes the ids.
std::set<std::string> DescribeExpectedRecords(const ModelLimiter& expected, Limiter& limiter,
                                              const Operation& operation) {
  std::set<std::string> lines;
  const auto add = [&](const ModelRecords& records, SideRecord::Kind kind) {
    for (const auto& [key, by_id] : records.All()) {
      for (const auto& [id, record] : by_id) {
        const IdHash hash = Account(limiter, limiter.Hash(key), operation).HashOf(id);
        lines.insert(Describe(kind == SideRecord::Kind::kReceipt ? hash.view() : key,
                              {kind, hash, record.units, record.until_us, record.turn_us}));
      }
    }
  };
  add(expected.holds, SideRecord::Kind::kHold);
  add(expected.receipts, SideRecord::Kind::kReceipt);
  for (const auto& [key, ban] : expected.bans) {
    if (ban.forgiven_us > operation.now.steady_us)
      lines.insert(Describe(key, {SideRecord::Kind::kBan, {}, ban.count, ban.forgiven_us, ban.free_us}));
  }
  for (const std::string& key : expected.usage.KnownKeys()) {
    const std::string plan = expected.usage.PlanOf(key);
    if (!plan.empty()) lines.insert(Describe(key, {.kind = SideRecord::Kind::kAssignment, .plan = plan}));
    for (int64_t ago = 1; ago <= expected.policy().keep.value_or(0); ++ago) {
      const auto [used, terms] = expected.usage.ClosedAgo(key, ago);
      if (used > 0) lines.insert(Describe(key, ago, {.used = used, .limit = terms.limit, .plan = terms.plan}));
    }
  }
  return lines;
}

std::string RecordDifference(const ModelLimiter& expected, Limiter& limiter, const Operation& operation) {
  std::set<std::string> found = DescribeSideRecords(limiter, operation);
  for (const std::string& line : DescribeExpectedRecords(expected, limiter, operation)) {
    if (found.erase(line) == 0) return line + " is missing";
  }
  return found.empty() ? "" : *found.begin() + " should not exist";
}

std::string LimitDifference(const ModelUsage& expected, const Limiter& limiter, int64_t now_us) {
  std::map<std::string, ModelUsage::OwnLimit> overrides;
  for (const auto& [key, own] : limiter.overrides()) {
    if (!own.HasEnded(now_us)) overrides[key] = {own.limit, own.until_us};
  }
  if (overrides != expected.overrides()) return "the overrides differ";
  if (limiter.limits().overrides().CountLive(now_us) != overrides.size()) return "the overrides are miscounted";
  for (const Plan& plan : limiter.policy().plans) {
    if (std::cmp_not_equal(limiter.CountKeysOn(plan.name), expected.CountKeysOn(plan.name)))
      return "the keys of plan " + plan.name + " are miscounted";
  }
  return {};
}

}  // namespace

std::string Model::Difference(Limiter& limiter, const Operation& operation) const {
  if (limiter.name() == kSubscriptions && subscriptions_) return subscriptions_->Difference(limiter, operation);
  if (!limiters_.contains(limiter.name())) return "it should not exist";
  ModelLimiter expected = limiters_.at(limiter.name());
  expected.MoveTo(operation.now);
  if (limiter.policy() != expected.policy()) return "the policy differs";
  const Answer stats = StatsOf(limiter, operation);
  if (stats != expected.Stats()) return "the stats are " + Describe(stats) + ", not " + Describe(expected.Stats());
  std::string difference = LimitDifference(expected.usage, limiter, operation.now.steady_us);
  if (difference.empty()) difference = RecordDifference(expected, limiter, operation);
  return difference.empty() ? KeyDifference(expected, limiter, operation) : difference;
}

std::string Model::Difference(Registry& registry, const Operation& operation) const {
  if (subscriptions_ && registry.Find(kSubscriptions) == nullptr) return kSubscriptions + " is missing";
  for (const auto& [name, expected] : limiters_) {
    if (registry.Find(name) == nullptr) return name + " is missing";
  }
  for (const auto& [id, limiter] : registry.limiters()) {
    std::string difference = Difference(*limiter, operation);
    if (!difference.empty()) return difference.insert(0, limiter->name() + ": ");
  }
  return {};
}

}  // namespace hotkv
