#pragma once

#include <set>
#include <string>
#include <string_view>

#include "limiter/limiter.h"
#include "limiter/text.h"

namespace hotkv {

inline std::string Describe(std::string_view key, const SideRecord& record) {
  const bool is_receipt = record.kind == SideRecord::Kind::kReceipt;
  const std::string what = is_receipt ? "receipt " + std::to_string(IdHash(key).low)
                                      : "hold " + std::to_string(record.id.low) + " on " + Quoted(key);
  return what + " of " + std::to_string(record.units) + " until " + std::to_string(record.until_us) + " with turn " +
         std::to_string(record.turn_us);
}

// A line for each hold and receipt that has not lapsed.
inline std::set<std::string> DescribeSideRecords(const Limiter& limiter, Now now) {
  std::set<std::string> lines;
  const SideTable* sides = limiter.sides();
  if (sides == nullptr) return lines;
  uint64_t first = 0;
  do {
    const uint64_t last = sides->RangeEnd(first);
    sides->Visit(first, last, [&](std::string_view key, const SideRecord& record) {
      if (record.until_us > now.steady_us) lines.insert(Describe(key, record));
    });
    first = last + 1;
  } while (first != 0);
  return lines;
}

}  // namespace hotkv
