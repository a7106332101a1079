#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include <algorithm>
#include "limiter/cold/cold_row.h"

namespace hotkv {

// What has to be known of one limiter's cold rows without reading them.
struct ColdCounts {
  static std::optional<ColdCounts> Decode(std::string_view bytes);
  std::string Encode() const;

  // `change` is 1 for a row that comes, and -1 for one that goes.
  void Count(const ColdRow& row, bool has_periods, int64_t change);
  void ExpectDeathAt(int64_t time_us) {
    sweep_at_us = std::min(sweep_at_us, time_us);
    next_sweep_at_us = std::min(next_sweep_at_us, time_us);
  }
  int64_t KeysOn(std::string_view plan) const;
  int64_t anchors() const { return KeysOn(kAnchored); }
  int64_t schedules() const { return anchors() + KeysOn(kUnanchored); }

  // Keys with a schedule are counted with the plans, under names that no plan can have.
  static constexpr std::string_view kAnchored = "@anchor";
  static constexpr std::string_view kUnanchored = "@default";

  int64_t rows = 0;
  int64_t bytes = 0;
  // The rows with a state. It may have run out since the last sweep.
  int64_t keys = 0;
  std::map<std::string, int64_t, std::less<>> keys_by_plan{};
  std::map<uint64_t, int64_t> keys_by_period{};
  // Nothing in a row runs out before this steady time.
  int64_t sweep_at_us = kMaxInteger;
  // What takes its place at the end of the sweep that is under way. It is not stored.
  int64_t next_sweep_at_us = 0;
};

}  // namespace hotkv
