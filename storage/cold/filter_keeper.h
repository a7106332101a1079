#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "storage/cold/cold_filter.h"
#include "storage/cold/cold_read.h"
#include "storage/cold/cold_rows.h"

namespace hotkv {

// Keeps a filter of the cold rows, so that a new key needs no read. Nothing of it is stored. It is built by a scan of
// the rows after a start, and again when they have outgrown it or many have gone. It does no I/O and never waits.
//
// A filter answers only once its scan has passed every row without a failure, and it has heard of all rows since.
class FilterKeeper {
 public:
  FilterKeeper(Registry& registry, ColdRows& rows);
  FilterKeeper(const FilterKeeper&) = delete;
  FilterKeeper& operator=(const FilterKeeper&) = delete;
  ~FilterKeeper() { rows_.set_announcer(nullptr); }

  // False only if the key has no row.
  bool MayBeCold(const Limiter& limiter, const Key& key) const {
    return limiter.has_cold_rows() && (!filter_ || filter_->MayHave(ColdFilter::PlaceOf(limiter.id(), key.hash)));
  }
  // For the keys that are not in memory, after Registry::Prefetch.
  void Prefetch(std::span<const Lookahead> commands) const;

  // Takes in its read and shows it to `report`, if that is done. Returns the next read to run, or null.
  std::shared_ptr<ColdRead> Step(int64_t now_us, absl::FunctionRef<void(const ColdRead&)> report);

  // It has a filter, and needs no better one.
  bool is_current() const { return filter_ && !scan_; }
  size_t bytes() const { return (filter_ ? filter_->bytes() : 0) + (scan_ ? scan_->filter.bytes() : 0); }

 private:
  struct Scan {
    ColdFilter filter;
    // The row key at which it goes on, and when.
    std::string from{};
    int64_t due_at_us = 0;
    std::shared_ptr<ColdRead> read{};
  };

  void StartScanIfDue();
  void TakeRead(Scan& scan, int64_t now_us);

  Registry& registry_;
  ColdRows& rows_;
  std::optional<ColdFilter> filter_;
  std::optional<Scan> scan_;
};

}  // namespace hotkv
