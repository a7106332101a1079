#pragma once

#include <set>
#include <string>
#include <string_view>

#include "limiter/limiter.h"
#include "limiter/text.h"

namespace hotkv {

inline std::string Describe(std::string_view key, const SideRecord& record) {
  using enum SideRecord::Kind;
  const std::string units = std::to_string(record.units);
  const std::string times =
      " until " + std::to_string(record.until_us) + " with turn " + std::to_string(record.turn_us);
  if (record.kind == kAssignment) return "plan " + std::string(record.plan) + " of " + Quoted(key);
  if (record.kind == kClosedUsage)
    return "usage " + units + " of " + Quoted(key) + " in period -" + std::to_string(record.era);
  if (record.kind == kBan) return "ban " + units + " of " + Quoted(key) + times;
  if (record.kind == kReceipt) return "receipt " + std::to_string(IdHash(key).low) + " of " + units + times;
  return "hold " + std::to_string(record.id.low) + " on " + Quoted(key) + " of " + units + times;
}

// A line for each side record that still counts. Usage in a closed period has one also while its key's entry holds it.
inline std::set<std::string> DescribeSideRecords(Limiter& limiter, const Operation& operation) {
  using enum SideRecord::Kind;
  const SideHorizon horizon = limiter.HorizonAt(operation);
  const KeptPeriods kept = limiter.kept_periods();
  std::set<std::string> lines;
  const auto add = [&](std::string_view key, SideRecord record) {
    bool counts = record.until_us > horizon.now_us && (record.kind != kBan || record.era == horizon.ban_epoch);
    if (record.kind == kAssignment) counts = limiter.policy().FindPlan(record.plan) != nullptr;
    if (record.kind == kClosedUsage) {
      counts = kept.Contains(static_cast<uint64_t>(record.era));
      record.era = static_cast<int64_t>(kept.current) - record.era;
    }
    if (counts) lines.insert(Describe(key, record));
  };
  const auto add_entry = [&add](const Entry& entry) {
    if (entry.value.empty()) return;
    add(entry.key.view(),
        {.kind = kClosedUsage, .units = Saturate(entry.value.low()), .era = static_cast<int64_t>(entry.value.high())});
  };
  uint64_t first = 0;
  do {
    limiter.VisitSideRecords(first, add);
    if (limiter.policy().keep) limiter.keys().VisitShard(first, add_entry, limiter.PageEnd(first));
    first = limiter.PageEnd(first) + 1;
  } while (first != 0);
  return lines;
}

}  // namespace hotkv
