#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <atomic>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "limiter/cold/cold_range.h"
#include "storage/store.h"

namespace hotkv {

// A read of cold rows, for any thread. Whoever has made it leaves it alone until it is done.
struct ColdRead {
  // A range ends after this much.
  static constexpr size_t kRangeRows = 2048;
  static constexpr size_t kRangeBytes = size_t{256} << 10;

  // Some of the rows of all limiters, for a ColdFilter.
  struct Census {
    static constexpr size_t kRows = 16'384;

    // Row keys. The next is empty if there are no more.
    std::string from;
    std::string next{};
    std::vector<uint64_t> places{};
  };

  // Takes the store, or the reason why there is none.
  void Run(const absl::StatusOr<Store*>& store);
  // OK unless something could not be read.
  absl::Status FirstFailure() const;

  // It is for these row keys, for a range that has its id and first hash, or for a census.
  std::vector<std::string> row_keys{};
  std::optional<ColdRange> range{};
  std::optional<Census> census{};
  // The range leaves out the rows that are damaged.
  bool skips_damage = false;

  // One for each row key; empty if there is no such row.
  std::vector<absl::StatusOr<std::string>> rows{};
  // Of the range or the census.
  absl::Status range_status{};
  std::chrono::steady_clock::time_point asked_at = std::chrono::steady_clock::now();
  std::chrono::microseconds took{};
  std::atomic<bool> done = false;
};

}  // namespace hotkv
