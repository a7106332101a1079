#pragma once

#include <absl/container/inlined_vector.h>

#include <optional>
#include <string>
#include <string_view>

#include "limiter/keys/key_state.h"
#include "limiter/side/side_record.h"

namespace hotkv {

// All that a limiter knows of a key that is not in memory.
struct ColdRow {
  // Empty if the bytes are damaged. The row borrows from them.
  static std::optional<ColdRow> Decode(std::string_view bytes);
  // A row with nothing in it has no bytes.
  std::string Encode() const;
  bool has_only_closed_periods() const { return state.empty() && !records.empty() && records.back().is_of_period(); }

  KeyState state{};
  // Its assignment, notes of copies, schedule and books, and then what it had in closed periods.
  absl::InlinedVector<SideRecord, 2> records{};
};

}  // namespace hotkv
