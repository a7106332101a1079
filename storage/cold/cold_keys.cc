#include "storage/cold/cold_keys.h"

#include <algorithm>

namespace hotkv {
namespace {

// While no key can leave, others may still come back, until they take this much beyond the cap, or the cap again.
constexpr size_t kLeastRoomInTrouble = size_t{128} << 20;

}  // namespace

ColdKeys::ColdKeys(Registry& registry, WriteBehind& writer)
    : registry_(registry),
      writer_(writer),
      rows_(writer.cold_rows()),
      filter_(registry, rows_),
      fetcher_(registry, rows_, writer.changes()),
      evictor_(registry, rows_, fetcher_),
      sweeper_(registry, rows_, fetcher_) {}

void ColdKeys::set_max_disk(int64_t bytes) {
  max_disk_ = bytes;
  registry_.memory().set_makes_room(max_disk_ > 0 && !disk_full() && !writer_.behind());
}

int64_t ColdKeys::Step(Now now, const Host& host) {
  const Operation operation = {now, writer_.changes()};
  MemoryBudget& memory = registry_.memory();
  const bool can_save = host.disk_works && !writer_.behind();
  const size_t excess = memory.bytes() - std::min(memory.bytes(), memory.cap());
  const bool has_room = can_save || excess < std::max(memory.cap(), kLeastRoomInTrouble);
  fetcher_.TakeReads(writer_.saved_ticket(), has_room, host.on_read);

  // Reads and sweeps wait for the next batch once this one is due. Evictions go on, or they could never catch up.
  const bool evicting = can_save && rows_.open_count() < 2 * ColdRows::kRowsPerBatch && Evict(operation);
  memory.set_makes_room(can_save && max_disk_ > 0 && !disk_full() && !evictor_.stuck());

  const bool batch_is_full = can_save && (rows_.open_count() >= ColdRows::kRowsPerBatch || writer_.congested());
  // Far above the cap, as after it was lowered, new keys still get the room that others have left.
  const bool lags = memory.makes_room() && (evicting || batch_is_full);
  least_bytes_ = lags ? std::min(least_bytes_, memory.bytes()) : memory.bytes();
  holds_back_new_keys_ = memory.full() && memory.bytes() > least_bytes_;

  const bool sweeps = can_save && !batch_is_full;
  if (sweeps) {
    // Where others make way for them, keys may come back up to the cap.
    sweeper_.Step({.room_bytes = memory.makes_room() ? memory.cap() : memory.cap() / 10 * 8,
                   .brings_all_back = max_disk_ == 0,
                   .hurries = disk_full()},
                  operation);
  }
  while (const std::shared_ptr<ColdRead> read = batch_is_full ? nullptr : fetcher_.NextRead(writer_.saved_ticket())) {
    host.start_read(read);
  }
  if (const std::shared_ptr<ColdRead> read = filter_.Step(now.steady_us, host.on_read)) host.start_read(read);
  if (evicting) return 0;
  return sweeps ? std::max<int64_t>(0, sweeper_.due_at_us() - now.steady_us) : kMaxInteger;
}

// With a full disk or no max_disk, memory fills up, so that new keys are refused. Keys that come back then take the
// place of others, above the level at which no limiter gets a new one.
bool ColdKeys::Evict(const Operation& operation) {
  const size_t tenth = std::min(registry_.memory().cap(), SIZE_MAX / 2) / 10;
  // Closed periods stay for months, so those of a flood would keep live keys out for as long.
  if (!disk_full() && evictor_.StepClosedPeriods(tenth * (max_disk_ == 0 ? 9 : 10), operation)) return true;
  return in_use() && evictor_.Step(tenth * (disk_full() || max_disk_ == 0 ? 13 : 9), operation);
}

}  // namespace hotkv
