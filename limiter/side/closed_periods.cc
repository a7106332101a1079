#include "limiter/side/closed_periods.h"

#include <algorithm>

#include "limiter/side/lapse_reaper.h"

namespace hotkv {

template <typename Unwanted>
void ClosedPeriods::Forget(Entry& entry, Unwanted unwanted) {
  auto& usages = entry.value.usages;
  for (const Usage& usage : usages) {
    if (unwanted(usage.period) && --keys_by_period_[usage.period] == 0) keys_by_period_.erase(usage.period);
  }
  const auto removed = std::ranges::remove_if(usages, unwanted, &Usage::period);
  size_ -= removed.size();
  usages.erase(removed.begin(), removed.end());
}

int64_t ClosedPeriods::UnitsOf(const Key& key, uint64_t period) {
  const Entry* entry = table_.Find(key);
  if (entry == nullptr) return 0;
  const auto* const found = std::ranges::find(entry->value.usages, period, &Usage::period);
  return found != entry->value.usages.end() ? found->units : 0;
}

void ClosedPeriods::Set(const Key& key, Usage usage) {
  Entry* entry = table_.Find(key);
  if (entry != nullptr) Forget(*entry, [&usage](uint64_t period) { return period == usage.period; });
  if (usage.units == 0) {
    if (entry != nullptr && entry->value.usages.empty()) table_.Erase(key, *entry);
    return;
  }
  table_.Modify(entry != nullptr ? *entry : table_.Insert(key),
                [&usage](History& history) { history.usages.push_back(usage); });
  table_.ExpectEarlierDeath(key.hash);
  ++size_;
  ++keys_by_period_[usage.period];
}

void ClosedPeriods::Erase(const Key& key) {
  Entry* entry = table_.Find(key);
  if (entry == nullptr) return;
  Forget(*entry, [](uint64_t /*period*/) { return true; });
  table_.Erase(key, *entry);
}

void ClosedPeriods::Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const {
  const auto visit_history = [&visit](const Entry& entry) {
    for (const Usage& usage : entry.value.usages) visit(entry.key.view(), usage.AsRecord());
  };
  table_.VisitShard(first, visit_history, last);
}

size_t ClosedPeriods::Sweep(uint64_t hash, int64_t now_us, uint64_t first_kept) {
  const auto lapse_of = [&](Entry& entry) {
    Forget(entry, [first_kept](uint64_t period) { return period < first_kept; });
    // Nothing more lapses before the next period begins, and ExpectEarlierLapses is called then.
    return entry.value.usages.empty() ? 0 : kMaxInteger;
  };
  return table_.Sweep(hash, now_us, LapseReaper(lapse_of));
}

}  // namespace hotkv
