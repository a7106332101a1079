#pragma once

#include <absl/container/inlined_vector.h>

#include <functional>
#include <map>
#include <span>
#include <string>

#include "limiter/keys/hash_table.h"
#include "limiter/side/side_record.h"

namespace hotkv {

// What the keys of a fixed window had under the marks of past periods. KeyPeriods reads it.
class ClosedPeriods {
 public:
  // With which a period ended for one key.
  struct Terms {
    int64_t limit = 0;
    std::string plan;

    auto operator<=>(const Terms&) const = default;
  };
  // Most keys have the same few, so each stands once, with the count of its users.
  using SharedTerms = std::map<Terms, size_t>;

  struct Usage {
    uint64_t period = 0;
    int64_t units = 0;
    SharedTerms::value_type* shared = nullptr;

    // Null unless the key's plan or override has changed since.
    const Terms* terms() const { return shared != nullptr ? &shared->first : nullptr; }
    // It borrows the plan's name.
    SideRecord AsRecord() const;
  };
  struct History {
    absl::InlinedVector<Usage, 1> usages;

    size_t heap_bytes() const { return usages.capacity() > 1 ? usages.capacity() * sizeof(Usage) : 0; }
  };

  ClosedPeriods(uint64_t seed, MemoryMeter& memory) : table_(seed, memory), memory_(memory) {}

  // In no order.
  std::span<const Usage> Of(const Key& key);
  // A kClosedUsage or a kClosedPeriod.
  void Apply(const Key& key, const SideRecord& record);
  void Erase(const Key& key);
  void Visit(uint64_t first, uint64_t last, const SideVisitor& visit) const;
  // Frees what the shard has under the numbers that `retains` is false for. Returns how many keys it looked at.
  size_t Sweep(uint64_t hash, int64_t now_us,
               const std::function<bool(std::string_view key, const Usage& usage)>& retains);
  void ExpectEarlierLapses() { table_.ExpectEarlierDeaths(); }

  // How many keys have units under each CountedMark.
  const std::map<uint64_t, int64_t>& keys_by_period() const { return keys_by_period_; }
  // Of pairs of a key and a number.
  size_t size() const { return size_; }
  const HashTable<History>& table() const { return table_; }
  HashTable<History>& table() { return table_; }

 private:
  using Entry = HashTable<History>::Entry;

  // These two keep the counts right. Null terms take them away.
  void SetUnits(Usage& usage, int64_t units);
  void SetTerms(Usage& usage, const Terms* terms);
  template <typename Unwanted>
  void Forget(Entry& entry, Unwanted unwanted);

  HashTable<History> table_;
  SharedTerms shared_terms_;
  size_t size_ = 0;
  std::map<uint64_t, int64_t> keys_by_period_;
  MemoryMeter& memory_;
};

}  // namespace hotkv
