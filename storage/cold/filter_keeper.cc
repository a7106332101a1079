#include "storage/cold/filter_keeper.h"

#include <algorithm>
#include <utility>

namespace hotkv {

FilterKeeper::FilterKeeper(Registry& registry, ColdRows& rows) : registry_(registry), rows_(rows) {
  rows_.set_announcer([this](LimiterId id, uint64_t hash) {
    const uint64_t place = ColdFilter::PlaceOf(id, hash);
    if (filter_) filter_->Add(place);
    if (scan_) scan_->filter.Add(place);
  });
}

void FilterKeeper::Prefetch(std::span<const Lookahead> commands) const {
  if (!filter_) return;
  for (const Lookahead& command : commands) {
    if (command.limiter != nullptr && command.guess == nullptr)
      filter_->Prefetch(ColdFilter::PlaceOf(command.limiter->id(), command.hash));
  }
}

std::shared_ptr<ColdRead> FilterKeeper::Step(int64_t now_us, absl::FunctionRef<void(const ColdRead&)> report) {
  if (rows_.count() == 0) {
    filter_.reset();
    scan_.reset();
    return nullptr;
  }
  if (scan_ && scan_->read && scan_->read->done) {
    report(*scan_->read);
    TakeRead(*scan_, now_us);
  }
  if (!scan_) StartScanIfDue();
  if (!scan_ || scan_->read || now_us < scan_->due_at_us) return nullptr;
  scan_->read = std::make_shared<ColdRead>();
  scan_->read->census = {.from = scan_->from};
  return scan_->read;
}

void FilterKeeper::StartScanIfDue() {
  constexpr size_t kLeastBytes = 1024;
  // Each scan then costs less than the writing of the rows since the last.
  constexpr size_t kRoomToGrow = 3;
  const size_t most_bytes = std::max(64 * kLeastBytes, registry_.memory().cap() / 3);
  const auto rows = static_cast<size_t>(rows_.count());
  if (filter_ && filter_->bytes() <= most_bytes) {
    const bool would_be_better = filter_->bytes() < most_bytes / 4 * 3 || filter_->keys() / 3 > rows / 2;
    if (!filter_->full() || !would_be_better) return;
  }
  const size_t keys = kRoomToGrow * (rows + registry_.CountEntries());
  const size_t bytes = std::clamp(keys * ColdFilter::kBitsPerKey / 8, kLeastBytes, most_bytes);
  if (filter_ && filter_->bytes() + bytes > most_bytes) filter_.reset();
  scan_ = {.filter = ColdFilter(bytes)};
  rows_.AnnounceUnsaved();
}

void FilterKeeper::TakeRead(Scan& scan, int64_t now_us) {
  constexpr int64_t kRetryUs = 10'000'000;
  const std::shared_ptr<ColdRead> read = std::exchange(scan.read, nullptr);
  if (!read->range_status.ok()) {
    // The rows that it could not read must not pass for new keys, so it never goes round them.
    scan.due_at_us = now_us + kRetryUs;
    return;
  }
  const ColdRead::Census& census = read->census.value();
  for (const uint64_t place : census.places) scan.filter.Add(place);
  scan.from = census.next;
  if (!scan.from.empty()) return;
  filter_ = std::move(scan.filter);
  scan_.reset();
}

}  // namespace hotkv
