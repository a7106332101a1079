#include "limiter/limits/plans.h"

namespace hotkv {

SideRecord Plans::Tenure::AsRecord() const {
  return {.kind = is_requested ? SideRecord::Kind::kRequestedPlan : SideRecord::Kind::kAssignment, .plan = plan->first};
}

void Plans::Define(const Policy& policy, const std::function<Drain(size_t, const Drain*)>& drain_of) {
  for (size_t place = 0; place < policy.plans.size(); ++place) {
    Terms& terms = FindOrAdd(policy.plans[place].name).second;
    terms.drain = drain_of(place, terms.in_policy ? &terms.drain : nullptr);
    terms.limit = policy.plans[place].limit;
  }
  for (auto at = by_name_.begin(); at != by_name_.end(); at = EraseIfUnused(at)) {
    at->second.in_policy = policy.FindPlan(at->first) != nullptr;
  }
}

std::vector<Anchor> Plans::AnchorsOf(const Policy& policy) const {
  std::vector<Anchor> anchors;
  anchors.reserve(policy.plans.size());
  for (const Plan& plan : policy.plans) anchors.push_back(by_name_.at(plan.name).drain.anchor());
  return anchors;
}

SideRecord Plans::RecordOf(const Key& key) {
  const auto* entry = assignments_.Find(key);
  return entry != nullptr ? entry->value->AsRecord() : SideRecord{.kind = SideRecord::Kind::kAssignment};
}

void Plans::Assign(const Key& key, std::string_view name, bool is_requested) {
  auto* entry = assignments_.Find(key);
  const Tenure* old = entry != nullptr ? entry->value : nullptr;
  if (!name.empty()) {
    Named& plan = FindOrAdd(name);
    ++plan.second.key_count;
    if (is_requested) ++requested_count_;
    Tenure& tenure = plan.second.tenures.at(is_requested ? 1 : 0);
    tenure = {&plan, is_requested};
    (entry != nullptr ? *entry : assignments_.Insert(key)).value = &tenure;
  } else if (entry != nullptr) {
    assignments_.Erase(key, *entry);
  }
  if (old == nullptr) return;
  if (old->is_requested) --requested_count_;
  --old->plan->second.key_count;
  EraseIfUnused(by_name_.find(old->plan->first));
}

size_t Plans::NoteIdleKeys(uint64_t hash, int64_t now_us, KeyTable& in_use) {
  constexpr size_t kMostIdleKeys = 50'000;
  constexpr int64_t kLookAgainUs = 10'000'000;
  struct Finder {
    bool IsDead(const HashTable<const Tenure*>::Entry& entry) const {
      if (entry.value->is_requested && found.size() < kMostIdleKeys && !keys.Contains(keys.Hash(entry.key.view())))
        found.emplace_back(entry.key.view());
      return false;
    }
    int64_t FirstDeathUs() const { return next_us; }

    KeyTable& keys;
    std::vector<std::string>& found;
    int64_t next_us;
  };
  return assignments_.Sweep(hash, now_us, Finder{in_use, idle_keys_, now_us + kLookAgainUs});
}

size_t Plans::CountKeysOn(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found != by_name_.end() ? found->second.key_count : 0;
}

void Plans::Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const {
  const auto visit_assignment = [&visit](const auto& entry) { visit(entry.key.view(), entry.value->AsRecord()); };
  assignments_.VisitShard(first, visit_assignment, last);
}

Plans::Named& Plans::FindOrAdd(std::string_view name) { return *by_name_.try_emplace(std::string(name)).first; }

Plans::ByName::iterator Plans::EraseIfUnused(ByName::iterator at) {
  if (at->second.in_policy || at->second.key_count > 0) return std::next(at);
  return by_name_.erase(at);
}

}  // namespace hotkv
