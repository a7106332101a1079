#pragma once

#include <cstdint>
#include <memory>

#include "storage/cold/cold_rows.h"
#include "storage/cold/fetcher.h"

namespace hotkv {

// Removes the cold rows that have run out or whose limiter is gone, a range at a time. It reads a limiter's rows only
// if one of them may have run out. A removal is saved together with the odometer that has passed the key.
class ColdSweeper {
 public:
  struct Orders {
    // Keys go back into memory while it holds less than this: those of a limiter with MAXKEYS, or all of them.
    size_t room_bytes = 0;
    bool brings_all_back = false;
    // It does not rest.
    bool hurries = false;
  };

  ColdSweeper(Registry& registry, ColdRows& rows, Fetcher& fetcher)
      : registry_(registry), rows_(rows), fetcher_(fetcher) {}

  // Sweeps the range that has been read, if there is one, and asks for the next when that is due.
  void Step(const Orders& orders, const Operation& operation);

  // It is between two rounds.
  bool at_rest() const { return id_ == 0; }
  // When the next step is due, unless it waits for a read.
  int64_t due_at_us() const { return view_ ? kMaxInteger : due_at_us_; }

 private:
  // Moves on to the next limiter that needs a sweep. False at the end of the round.
  bool FindLimiter(const Orders& orders, int64_t now_us);
  bool BringsBack(const Limiter& limiter, const Orders& orders) const;
  // Returns how many rows it has left as they were.
  size_t Sweep(const ColdRange& range, const Orders& orders, const Operation& operation);
  void EndLimiter();

  Registry& registry_;
  ColdRows& rows_;
  Fetcher& fetcher_;
  LimiterId id_ = 0;
  uint64_t hash_ = 0;
  std::shared_ptr<const Fetcher::View> view_;
  size_t kept_in_round_ = 0;
  int64_t due_at_us_ = 0;
};

}  // namespace hotkv
