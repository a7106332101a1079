// The kinds of side record that a dump holds, one row each. Reading, writing and counting all go by the rows.
#pragma once

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include "limiter/invariant.h"
#include "limiter/side/side_record.h"

namespace hotkv::admin {

// Every side line has `limiter`, `units` and `until_ms`.
struct SideLineType {
  SideRecord::Kind kind;
  // The line's `type`, and the noun by which such lines are counted.
  std::string_view name;
  // Without a key, the record goes with the bytes of its id's hash.
  bool has_key = false;
  // It has `id_hash`, which means nothing without the limiter's `id_seed`.
  bool has_id = false;
  // It stands for a charge or a refund. So its units may be negative, and it may have `wait_until_ms`.
  bool is_of_charge = false;
};

inline constexpr auto kSideLineTypes = std::to_array<SideLineType>({
    {.kind = SideRecord::Kind::kHold, .name = "hold", .has_key = true, .has_id = true},
    {.kind = SideRecord::Kind::kReceipt, .name = "receipt", .has_id = true, .is_of_charge = true},
});

// The record is one that a limiter keeps, and not the end of one.
inline size_t SideRowOf(const SideRecord& record) {
  const auto* type = std::ranges::find(kSideLineTypes, record.kind, &SideLineType::kind);
  HOTKV_ASSERT(type != kSideLineTypes.end());
  return static_cast<size_t>(type - kSideLineTypes.begin());
}

inline const SideLineType& LineTypeOf(const SideRecord& record) { return kSideLineTypes.at(SideRowOf(record)); }

// The value of `id_hash`.
inline std::string IdHashText(std::string_view key, const SideRecord& record) {
  const std::string_view id = LineTypeOf(record).has_key ? record.id.view() : key;
  return absl::BytesToHexString({id.data(), id.size()});
}

}  // namespace hotkv::admin
