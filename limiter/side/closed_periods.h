#pragma once

#include <absl/container/inlined_vector.h>

#include <map>
#include "limiter/algorithms/odometer.h"
#include "limiter/keys/hash_table.h"
#include "limiter/side/side_record.h"

namespace hotkv {

// The keys' usage in the periods of a fixed window that have ended. Usage comes here only when its key's entry is
// charged again or swept, so that the end of a period takes no time. Until then it is read from the entry.
class ClosedPeriods {
 public:
  struct Usage {
    uint64_t period = 0;
    int64_t units = 0;

    SideRecord AsRecord() const {
      return {.kind = SideRecord::Kind::kClosedUsage, .units = units, .era = static_cast<int64_t>(period)};
    }
  };
  struct History {
    absl::InlinedVector<Usage, 1> usages;

    size_t heap_bytes() const { return usages.capacity() > 1 ? usages.capacity() * sizeof(Usage) : 0; }
  };

  ClosedPeriods(uint64_t seed, MemoryMeter& memory) : table_(seed, memory) {}

  int64_t UnitsOf(const Key& key, uint64_t period);
  // Replaces what the key had in that period. 0 units leave nothing.
  void Set(const Key& key, Usage usage);
  void Erase(const Key& key);
  void Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const;
  // Frees the shard's usage of the periods before `first_kept`. Returns how many keys it looked at.
  size_t Sweep(uint64_t hash, int64_t now_us, uint64_t first_kept);
  void ExpectEarlierLapses() { table_.ExpectEarlierDeaths(); }

  bool HasUsageIn(KeptPeriods periods) const { return periods.ContainsAnyOf(keys_by_period_); }
  // Of pairs of a key and a period.
  size_t size() const { return size_; }
  const HashTable<History>& table() const { return table_; }
  HashTable<History>& table() { return table_; }

 private:
  using Entry = HashTable<History>::Entry;

  template <typename Unwanted>
  void Forget(Entry& entry, Unwanted unwanted);

  HashTable<History> table_;
  size_t size_ = 0;
  std::map<uint64_t, int64_t> keys_by_period_;
};

}  // namespace hotkv
