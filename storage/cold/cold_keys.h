#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>
#include <memory>

#include "storage/cold/cold_sweeper.h"
#include "storage/cold/evictor.h"
#include "storage/cold/fetcher.h"
#include "storage/cold/filter_keeper.h"
#include "storage/write_behind.h"

namespace hotkv {

// Decides when keys go cold, come back and are swept, so that memory, the disk and each batch stay within their bounds.
// It belongs to the thread that owns the registry, does no I/O, and never waits.
class ColdKeys {
 public:
  struct Host {
    // Writes succeed.
    bool disk_works = true;
    // It has to be run, and a step has to follow.
    absl::FunctionRef<void(std::shared_ptr<ColdRead>)> start_read;
    absl::FunctionRef<void(const ColdRead&)> on_read;
  };

  ColdKeys(Registry& registry, WriteBehind& writer);

  // With 0 the cold keys come back as far as memory has room. Only those with nothing but closed periods are then cold.
  void set_max_disk(int64_t bytes);
  // If not, every key is in memory and stays there, so nobody has to ask.
  bool in_use() const { return max_disk_ > 0 || !registry_.cold_counts().empty(); }

  // Call between commands. Returns the microseconds until it is due again, unless a read or a batch ends first.
  int64_t Step(Now now, const Host& host);

  // They come faster than others can leave, so they have to wait for the step that ends this.
  bool holds_back_new_keys() const { return holds_back_new_keys_; }

  Fetcher& fetcher() { return fetcher_; }
  const Fetcher& fetcher() const { return fetcher_; }
  ColdRows& rows() { return rows_; }
  const ColdRows& rows() const { return rows_; }
  const FilterKeeper& filter() const { return filter_; }
  Evictor& evictor() { return evictor_; }
  uint64_t evicted() const { return evictor_.evicted(); }
  int64_t max_disk() const { return max_disk_; }
  bool disk_full() const { return max_disk_ > 0 && rows_.bytes() >= max_disk_; }

 private:
  // True if it could go on at once.
  bool Evict(const Operation& operation);

  Registry& registry_;
  WriteBehind& writer_;
  ColdRows& rows_;
  FilterKeeper filter_;
  Fetcher fetcher_;
  Evictor evictor_;
  ColdSweeper sweeper_;
  int64_t max_disk_ = 0;
  // The least that memory has held since evictions began to lag.
  size_t least_bytes_ = SIZE_MAX;
  bool holds_back_new_keys_ = false;
};

}  // namespace hotkv
