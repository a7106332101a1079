#include "storage/cold/cold_read.h"

#include "storage/cold/cold_filter.h"
#include "storage/layout.h"

namespace hotkv {
namespace {

absl::Status MalformedKey() { return absl::DataLossError("a row of 'cold' has a malformed key"); }

absl::Status ReadRange(Store& store, ColdRange& range, bool skips_damage) {
  size_t bytes = 0;
  const auto add = [&](std::string_view row_key, std::string_view row) {
    const auto place = ParseColdRowKey(row_key);
    if (!place) return skips_damage ? absl::OkStatus() : MalformedKey();
    const Key& key = place->second;
    const bool is_full = range.rows.size() >= ColdRead::kRangeRows || bytes >= ColdRead::kRangeBytes;
    if (is_full && key.hash > range.rows.rbegin()->first.first) {
      range.last_hash = key.hash - 1;
      return absl::OutOfRangeError("");
    }
    bytes += row_key.size() + row.size();
    range.rows.emplace_hint(range.rows.end(), ColdRange::HashAndKey(key.hash, key.bytes), row);
    return absl::OkStatus();
  };
  const std::string begin = ColdRowKey(range.id, {.hash = range.first_hash});
  const std::string end = RowKey(range.id + 1);
  const absl::Status status =
      skips_damage ? store.SalvageColdRows(begin, end, add) : store.Scan(Family::kCold, begin, end, add);
  return range.last_hash != kLastHash ? absl::OkStatus() : status;
}

absl::Status TakeCensus(Store& store, ColdRead::Census& census) {
  const absl::Status status = store.Scan(Family::kCold, census.from, {}, [&](std::string_view key, std::string_view) {
    if (census.places.size() == ColdRead::Census::kRows) {
      census.next = key;
      return absl::OutOfRangeError("");
    }
    const auto place = ParseColdRowKey(key);
    if (!place) return MalformedKey();
    census.places.push_back(ColdFilter::PlaceOf(place->first, place->second.hash));
    return absl::OkStatus();
  });
  return census.next.empty() ? status : absl::OkStatus();
}

}  // namespace

void ColdRead::Run(const absl::StatusOr<Store*>& store) {
  if (range && skips_damage && absl::IsDataLoss(store.status())) {
    range_status = absl::OkStatus();
  } else if (range) {
    range_status = store.ok() ? ReadRange(**store, *range, skips_damage) : store.status();
  } else if (census) {
    range_status = store.ok() ? TakeCensus(**store, *census) : store.status();
  } else if (store.ok()) {
    rows = (*store)->Get(Family::kCold, row_keys);
  } else {
    rows.assign(row_keys.size(), store.status());
  }
  took = std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - asked_at);
  done = true;
}

absl::Status ColdRead::FirstFailure() const {
  absl::Status failure = range_status;
  for (const absl::StatusOr<std::string>& row : rows) failure.Update(row.status());
  return failure;
}

}  // namespace hotkv
