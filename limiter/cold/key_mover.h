#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "limiter/cold/cold_row.h"
#include "limiter/limiter.h"

namespace hotkv {

// Moves a limiter's keys between memory and cold rows. A key is wholly in one of the two places, so one of which memory
// knows anything has no row. A key with an override, a hold or a ban stays in memory.
class KeyMover {
 public:
  explicit KeyMover(Limiter& limiter) : limiter_(limiter) {}

  bool MustStay(const Key& key);
  bool IsInMemory(const Key& key);
  // The same, for a request that is about to run. It makes the key warmer.
  bool Use(const Key& key) {
    Entry* entry = limiter_.keys_.Find(key);
    if (entry != nullptr) entry->key.Warm();
    // An assignment outlasts the usage, so it keeps the warmth of a key that is often idle.
    if (entry != nullptr && limiter_.limits_.empty()) return true;
    return UseOtherRecords(key) || entry != nullptr;
  }

  // What a walk finds in the shards that hold one hash.
  struct Survey {
    uint64_t last_hash = kLastHash;
    size_t looked_at = 0;
    // Those that may leave and have no warmth, in hash order.
    std::vector<std::pair<uint64_t, std::string>> unused{};
    // No less than what the warm ones take.
    size_t warm_bytes = 0;
  };
  // With `cools`, each key first loses some warmth.
  Survey SurveyShard(uint64_t first_hash, bool cools);
  // The same for the keys that have closed periods and nothing in use, however warm they are.
  Survey SurveyClosedPeriods(uint64_t first_hash);
  // Gives back the memory that keys have left there.
  void ShrinkShard(uint64_t hash);

  // The row that the key would have. It borrows books and the names of plans from the limiter.
  ColdRow RowOf(const Key& key);
  // Nothing in that row runs out before this steady time, if the key's shard has just been swept.
  int64_t FirstDeathUs(const Key& key);
  // False if the row is damaged, or of another limiter.
  bool CanTake(const ColdRow& row) const;

  // These two are logged, and their copies are not.
  void MoveOut(const Key& key, ChangeLog& changes);
  void MoveIn(const Key& key, ColdRow row, ChangeLog& changes);
  void Forget(const Key& key);
  void Load(const Key& key, ColdRow row);

 private:
  [[gnu::noinline]] bool UseOtherRecords(const Key& key);
  // Calls `use` with each of the tables whose entries leave with their keys.
  template <typename UseTable>
  void ForEachTable(UseTable use);

  Limiter& limiter_;
};

}  // namespace hotkv
