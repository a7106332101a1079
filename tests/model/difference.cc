// Compares the whole state of the real limiters with the model's.
#include <set>

#include "limiter/account.h"
#include "limiter/text.h"
#include "tests/model/model.h"
#include "tests/model/side_records.h"

namespace hotkv {
namespace {

std::string KeyDifference(const ModelLimiter& expected, Limiter& limiter, const Operation& operation) {
  std::set<std::string> tracked;
  uint64_t first_hash = 0;
  do {
    limiter.keys().VisitShard(first_hash, [&tracked](const Entry& entry) { tracked.emplace(entry.key.view()); });
    first_hash = limiter.keys().ShardEnd(first_hash) + 1;
  } while (first_hash != 0);
  for (const std::string& key : expected.KeysInUse()) {
    if (!tracked.contains(key)) return "key " + Quoted(key) + " is not tracked";
  }

  for (const std::string& key : tracked) {
    Account account(limiter, limiter.Hash(key), operation);
    Answer found = Flatten(account.Weigh(1));
    found.insert(found.end(), {account.held().units, account.held().count});
    Answer wanted = expected.Weigh(key, 1);
    wanted.insert(wanted.end(), {expected.Held(key), std::ssize(expected.holds.Of(key))});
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
  return lines;
}

std::string RecordDifference(const ModelLimiter& expected, Limiter& limiter, const Operation& operation) {
  std::set<std::string> found = DescribeSideRecords(limiter, operation.now);
  for (const std::string& line : DescribeExpectedRecords(expected, limiter, operation)) {
    if (found.erase(line) == 0) return line + " is missing";
  }
  return found.empty() ? "" : *found.begin() + " should not exist";
}

}  // namespace

std::string Model::Difference(Registry& registry, const Operation& operation) const {
  for (const std::string& name : registry.Names()) {
    if (!limiters_.contains(name)) return name + " should not exist";
  }
  for (auto [name, expected] : limiters_) {
    expected.MoveTo(operation.now);
    Limiter* limiter = registry.Find(name);
    if (limiter == nullptr) return name + " is missing";
    if (limiter->policy() != expected.policy()) return name + " has another policy";
    std::map<std::string, int64_t> overrides;
    for (const auto& [key, own] : limiter->overrides()) overrides[key] = own.limit;
    if (overrides != expected.usage.overrides()) return name + " has other overrides";
    const Answer stats = Execute({.now = operation.now, .targets = {{name}}}, registry, operation.changes);
    if (stats != expected.Stats())
      return name + " has stats " + Describe(stats) + ", not " + Describe(expected.Stats());
    std::string difference = RecordDifference(expected, *limiter, operation);
    if (difference.empty()) difference = KeyDifference(expected, *limiter, operation);
    if (!difference.empty()) return difference.insert(0, name + ": ");
  }
  return {};
}

}  // namespace hotkv
