#include "daemon/http/lookup/costs.h"

#include <algorithm>
#include <utility>

#include "daemon/http/lookup/diagnosis.h"
#include "limiter/text.h"

namespace hotkv::http {
namespace {

void AddIfNew(std::vector<Cost>& costs, Cost cost) {
  if (cost.units > 0 && std::ranges::count(costs, cost.units, &Cost::units) == 0) costs.push_back(std::move(cost));
}

}  // namespace

Costs::Costs(const Site::Gates& gates, std::optional<int64_t> asked) : asked_(asked) {
  for (const auto& [name, gate] : gates) {
    for (const DeclaredRule& rule : gate.declared().rules) {
      const std::string of_rule = rule.name.empty() ? "" : "rule " + Quoted(rule.name) + " in ";
      const Cost cost = {rule.cost, "the cost of " + of_rule + "gate " + Quoted(name)};
      for (const std::string& limiter : rule.limiters) AddIfNew(of_gates_[limiter], cost);
    }
  }
}

std::vector<Cost> Costs::Of(Limiter& limiter, const Key& key, const Operation& operation) const {
  if (asked_ && IsRecorded(limiter, key, operation)) return {{*asked_}};
  const auto gated = of_gates_.find(limiter.name());
  std::vector<Cost> costs = gated != of_gates_.end() ? gated->second : std::vector<Cost>();
  if (costs.empty()) costs.emplace_back();
  AddIfNew(costs, {limiter.DenialsOf(key, operation.now).last_cost, "the cost that was last denied"});
  return costs;
}

}  // namespace hotkv::http
