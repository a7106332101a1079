#include "limiter/side/closed_periods.h"

#include <algorithm>

#include "limiter/periods/marks.h"
#include "limiter/side/lapse_reaper.h"

namespace hotkv {

SideRecord ClosedPeriods::Usage::AsRecord() const {
  const auto era = static_cast<int64_t>(period);
  if (terms() == nullptr) return {.kind = SideRecord::Kind::kClosedUsage, .units = units, .era = era};
  return {.kind = SideRecord::Kind::kClosedPeriod,
          .units = units,
          .era = era,
          .plan = terms()->plan,
          .limit = terms()->limit};
}

void ClosedPeriods::SetUnits(Usage& usage, int64_t units) {
  const uint64_t counted = CountedMark(usage.period);
  if (usage.units > 0 && --keys_by_period_[counted] == 0) keys_by_period_.erase(counted);
  usage.units = units;
  if (units > 0) ++keys_by_period_[counted];
}

void ClosedPeriods::SetTerms(Usage& usage, const Terms* terms) {
  constexpr size_t kBytesPerTerms = sizeof(SharedTerms::value_type) + 32;
  SharedTerms::value_type* old = std::exchange(usage.shared, nullptr);
  if (old != nullptr && --old->second == 0) {
    shared_terms_.erase(shared_terms_.find(old->first));
    memory_.Replace(kBytesPerTerms, 0);
  }
  if (terms == nullptr) return;
  usage.shared = &*shared_terms_.try_emplace(*terms).first;
  if (usage.shared->second++ == 0) memory_.Replace(0, kBytesPerTerms);
}

template <typename Unwanted>
void ClosedPeriods::Forget(Entry& entry, Unwanted unwanted) {
  auto& usages = entry.value.usages;
  for (Usage& usage : usages) {
    if (!unwanted(usage)) continue;
    SetUnits(usage, 0);
    SetTerms(usage, nullptr);
  }
  const auto is_empty = [](const Usage& usage) { return usage.units == 0 && usage.shared == nullptr; };
  const auto removed = std::ranges::remove_if(usages, is_empty);
  size_ -= removed.size();
  usages.erase(removed.begin(), removed.end());
}

std::span<const ClosedPeriods::Usage> ClosedPeriods::Of(const Key& key) {
  const Entry* entry = table_.Find(key);
  return entry != nullptr ? std::span<const Usage>(entry->value.usages) : std::span<const Usage>();
}

void ClosedPeriods::Apply(const Key& key, const SideRecord& record) {
  Entry* found = table_.Find(key);
  if (found == nullptr && record.units == 0 && !record.limit) return;
  Entry& entry = found != nullptr ? *found : table_.Insert(key);
  table_.Modify(entry, [&](History& history) {
    const auto period = static_cast<uint64_t>(record.era);
    auto* usage = std::ranges::find(history.usages, period, &Usage::period);
    if (usage == history.usages.end()) {
      usage = &history.usages.emplace_back(Usage{.period = period});
      ++size_;
    }
    if (record.units > 0 || !record.limit) SetUnits(*usage, record.units);
    if (!record.limit) return;
    const Terms terms = {*record.limit, std::string(record.plan)};
    SetTerms(*usage, &terms);
  });
  Forget(entry, [](const Usage& /*usage*/) { return false; });
  if (entry.value.usages.empty()) return table_.Erase(key, entry);
  table_.ExpectEarlierDeath(key.hash);
}

void ClosedPeriods::Erase(const Key& key) {
  Entry* entry = table_.Find(key);
  if (entry == nullptr) return;
  Forget(*entry, [](const Usage& /*usage*/) { return true; });
  table_.Erase(key, *entry);
}

void ClosedPeriods::Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const {
  const auto visit_history = [&visit](const Entry& entry) {
    for (const Usage& usage : entry.value.usages) visit(entry.key.view(), usage.AsRecord());
  };
  table_.VisitShard(first, visit_history, last);
}

size_t ClosedPeriods::Sweep(uint64_t hash, int64_t now_us,
                            const std::function<bool(std::string_view key, const Usage& usage)>& retains) {
  const auto lapse_of = [&](Entry& entry) {
    Forget(entry, [&](const Usage& usage) { return !retains || !retains(entry.key.view(), usage); });
    // Nothing more lapses before the periods next change, and ExpectEarlierLapses is called then.
    return entry.value.usages.empty() ? 0 : kMaxInteger;
  };
  return table_.Sweep(hash, now_us, LapseReaper(lapse_of));
}

}  // namespace hotkv
