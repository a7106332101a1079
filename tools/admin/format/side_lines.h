// The kinds of side record that a dump holds, one row each. Reading, writing and counting all go by the rows.
#pragma once

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "limiter/base/invariant.h"
#include "limiter/side/side_record.h"

namespace hotkv::admin {

// Every side line has `limiter`.
struct SideLineType {
  SideRecord::Kind kind;
  // The line's `type`.
  std::string_view name;
  // What such lines are counted as: in a sentence, and in the table and the JSON of `info`.
  std::string_view noun = name;
  std::string_view count_name;
  // The fields for the record's units, until_us, turn_us, era and plan; empty for those that this kind lacks. Only the
  // turn may be left out.
  std::string_view units_field{};
  std::string_view until_field{};
  std::string_view turn_field{};
  std::string_view era_field{};
  std::string_view plan_field{};
  // For bytes that mean nothing to a reader.
  std::string_view bytes_field{};
  // Unless it is of a charge.
  int64_t least_units = 0;
  // Without a key, the record goes with the bytes of its id's hash.
  bool has_key = true;
  // It has `id_hash`, which means nothing without the limiter's `id_seed`.
  bool has_id = false;
  // It stands for a charge or a refund, so its units may be negative.
  bool is_of_charge = false;
  // It may have the `limit` with which a period ended. Its plan goes with that, and need not exist any more.
  bool has_limit = false;
  // Only a fixed window has it, and subscription_lines.h has the rest of its fields.
  bool is_of_periods = false;
};

// clang-format off
inline constexpr auto kSideLineTypes = std::to_array<SideLineType>({
    {.kind = SideRecord::Kind::kHold, .name = "hold", .count_name = "holds",
     .units_field = "units", .until_field = "until_ms", .has_id = true},
    {.kind = SideRecord::Kind::kReceipt, .name = "receipt", .count_name = "receipts",
     .units_field = "units", .until_field = "until_ms", .turn_field = "wait_until_ms",
     .has_key = false, .has_id = true, .is_of_charge = true},
    {.kind = SideRecord::Kind::kAssignment, .name = "assignment", .count_name = "assignments", .plan_field = "plan"},
    {.kind = SideRecord::Kind::kRequestedPlan, .name = "requested_plan", .noun = "requested plan",
     .count_name = "requested_plans", .plan_field = "plan"},
    {.kind = SideRecord::Kind::kBan, .name = "ban", .count_name = "bans",
     .units_field = "count", .until_field = "forgiven_at_ms", .turn_field = "until_ms", .least_units = 1},
    {.kind = SideRecord::Kind::kClosedPeriod, .name = "closed_usage", .noun = "closed usage record",
     .count_name = "closed_usage", .units_field = "used", .era_field = "periods_ago", .plan_field = "plan",
     .has_limit = true, .is_of_periods = true},
    {.kind = SideRecord::Kind::kAnchor, .name = "anchor", .count_name = "anchors", .is_of_periods = true},
    {.kind = SideRecord::Kind::kGrant, .name = "grant", .count_name = "grants", .is_of_periods = true},
    {.kind = SideRecord::Kind::kUnpaid, .name = "unpaid", .noun = "unpaid record", .count_name = "unpaid",
     .units_field = "units", .least_units = 1, .is_of_periods = true},
    {.kind = SideRecord::Kind::kCopyNotes, .name = "copy_notes", .noun = "copy note", .count_name = "copy_notes",
     .until_field = "until_ms", .bytes_field = "notes"},
});
// clang-format on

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
