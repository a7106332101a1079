#pragma once

#include <set>
#include <string>
#include <string_view>

#include "limiter/base/text.h"
#include "limiter/periods/key_periods.h"

namespace hotkv {

inline std::string Describe(std::string_view key, const SideRecord& record) {
  using enum SideRecord::Kind;
  const std::string units = std::to_string(record.units);
  const std::string times =
      " until " + std::to_string(record.until_us) + " with turn " + std::to_string(record.turn_us);
  if (record.kind == kAssignment) return "plan " + std::string(record.plan) + " of " + Quoted(key);
  if (record.kind == kBan) return "ban " + units + " of " + Quoted(key) + times;
  if (record.kind == kReceipt) return "receipt " + std::to_string(IdHash(key).low) + " of " + units + times;
  return "hold " + std::to_string(record.id.low) + " on " + Quoted(key) + " of " + units + times;
}

inline std::string Describe(std::string_view key, int64_t ago, const PeriodUsage& closed) {
  return "usage " + std::to_string(closed.used) + " of " + Quoted(key) + " in period -" + std::to_string(ago) +
         " with limit " + std::to_string(closed.limit) + " on plan " + Quoted(closed.plan);
}

// A line for each side record that still counts, and for each key and closed period in which it has usage.
inline std::set<std::string> DescribeSideRecords(Limiter& limiter, const Operation& operation) {
  using enum SideRecord::Kind;
  std::set<std::string> lines;
  const auto add_periods = [&](std::string_view key) {
    if (!limiter.policy().keep) return;
    KeyPeriods periods(limiter, limiter.Hash(key), operation);
    for (const int64_t ago : periods.AgesWithUsage(limiter.policy().keep.value_or(0)))
      lines.insert(Describe(key, ago, periods.UsageAt(ago)));
  };
  const auto add = [&](std::string_view key, const SideRecord& record) {
    if (record.kind == kClosedUsage || record.kind == kClosedPeriod) return add_periods(key);
    bool counts =
        record.until_us > operation.now.steady_us && (record.kind != kBan || record.era == limiter.ban_epoch());
    if (record.kind == kAssignment) counts = limiter.policy().FindPlan(record.plan) != nullptr;
    if (counts) lines.insert(Describe(key, record));
  };
  uint64_t first = 0;
  do {
    limiter.VisitSideRecords(first, add);
    limiter.keys().VisitShard(
        first, [&](const Entry& entry) { add_periods(entry.key.view()); }, limiter.PageEnd(first));
    first = limiter.PageEnd(first) + 1;
  } while (first != 0);
  return lines;
}

}  // namespace hotkv
