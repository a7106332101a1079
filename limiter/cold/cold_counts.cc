#include "limiter/cold/cold_counts.h"

#include "limiter/base/bytes.h"
#include "limiter/periods/marks.h"

namespace hotkv {
namespace {

void AddTo(auto& counts, auto what, int64_t change) {
  const auto at = counts.try_emplace(std::move(what)).first;
  at->second += change;
  if (at->second <= 0) counts.erase(at);
}

}  // namespace

std::optional<ColdCounts> ColdCounts::Decode(std::string_view bytes) {
  // Half a petabyte, which leaves room for their sums.
  constexpr int64_t kMost = kMaxInteger >> 14;
  ByteReader in(bytes);
  ColdCounts counts = {.rows = in.AtMost(kMost),
                       .bytes = in.AtMost(kMost),
                       .keys = in.AtMost(kMost),
                       .sweep_at_us = in.AtMost(kMaxInteger)};
  for (uint64_t plans = in.Varint(); plans > 0 && in.ok(); --plans) {
    int64_t& count = counts.keys_by_plan[std::string(in.Sized())];
    count = in.AtMost(kMost);
  }
  while (!in.empty()) {
    int64_t& count = counts.keys_by_period[in.Varint()];
    count = in.AtMost(kMost);
  }
  return in.finished() && counts.rows > 0 ? std::optional(std::move(counts)) : std::nullopt;
}

std::string ColdCounts::Encode() const {
  ByteBuffer out;
  for (const int64_t count : {rows, bytes, keys, sweep_at_us, std::ssize(keys_by_plan)})
    out.AppendVarint(static_cast<uint64_t>(count));
  for (const auto& [plan, count] : keys_by_plan) {
    out.AppendSized(plan);
    out.AppendVarint(static_cast<uint64_t>(count));
  }
  for (const auto& [period, count] : keys_by_period) {
    out.AppendVarint(period);
    out.AppendVarint(static_cast<uint64_t>(count));
  }
  return std::string(out.view());
}

void ColdCounts::Count(const ColdRow& row, bool has_periods, int64_t change) {
  if (!row.state.empty()) {
    keys += change;
    if (has_periods) AddTo(keys_by_period, CountedMark(row.state.high()), change);
  }
  for (const SideRecord& record : row.records) {
    if (record.is_of_plan()) {
      AddTo(keys_by_plan, std::string(record.plan), change);
    } else if (record.kind == SideRecord::Kind::kAnchor) {
      AddTo(keys_by_plan, std::string(record.era != 0 ? kAnchored : kUnanchored), change);
    } else if (record.units > 0) {
      AddTo(keys_by_period, CountedMark(static_cast<uint64_t>(record.era)), change);
    }
  }
}

int64_t ColdCounts::KeysOn(std::string_view plan) const {
  const auto found = keys_by_plan.find(plan);
  return found != keys_by_plan.end() ? found->second : 0;
}

}  // namespace hotkv
