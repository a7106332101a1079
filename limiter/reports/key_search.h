// Lists a limiter's keys a page at a time, for KEYS, the status page and hotkv-admin.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <span>
#include "limiter/cold/cold_range.h"
#include "limiter/limiter.h"

namespace hotkv {

inline constexpr size_t kMaxPatternBytes = 256;

// A key has to pass all of them. Without `banned` or `plan`, and in a closed period, it also has to have usage. The
// limit and the plan are those of the period.
struct KeyFilter {
  // A glob of up to kMaxPatternBytes.
  std::optional<std::string_view> pattern{};
  // Of its limit.
  int64_t least_percent = 0;
  bool banned = false;
  // Empty for any key.
  std::string_view plan{};
  // 0 is the current period.
  int64_t periods_ago = 0;
};

inline bool ReachesPercent(int64_t used, int64_t limit, int64_t percent) {
  return Uint128{static_cast<uint64_t>(used)} * 100 >=
         Uint128{static_cast<uint64_t>(limit)} * static_cast<uint64_t>(percent);
}

struct FoundKey {
  std::string key;
  int64_t used = 0;
  int64_t limit = 0;
  // Empty for none.
  std::string plan{};
};

struct KeyPage {
  std::vector<FoundKey> keys;
  // Where the next page starts; 0 after the last.
  uint64_t cursor = 0;
  // What it took to find them, in the measure of KeySearch::kMostWork.
  size_t work = 0;
};

// Walks in the order of the keys' hashes, so a cursor stays valid whatever happens between two pages.
class KeySearch {
 public:
  // For one page. Work is counted in keys, and a long key counts for more.
  static constexpr size_t kMostWork = 2 * kMaxShardEntries;

  KeySearch(Limiter& limiter, const KeyFilter& filter, const Operation& operation);

  // The first cursor is 0. It stops at about `count` keys, or after about a millisecond's work.
  // If the limiter has cold rows, `cold` has those from the cursor on, and the page ends where they do.
  KeyPage NextPage(uint64_t cursor, size_t count, const ColdRange* cold = nullptr);

 private:
  struct Candidate {
    Key key;
    // The limiter itself, or the copy that has its cold keys.
    Limiter* owner;
  };

  // Puts the keys that may qualify into `keys`, in order, from this hash on. Returns the last hash that it has covered,
  // which is at most `most_hash`.
  uint64_t Gather(std::span<Limiter* const> owners, uint64_t first_hash, uint64_t most_hash,
                  std::vector<Candidate>& keys);
  // Calls `use` with each table that may have such keys.
  template <typename Use>
  void ForEachTable(Limiter& owner, Use use) const;
  std::optional<FoundKey> Examine(Limiter& owner, const Key& key);

  Limiter& limiter_;
  KeyFilter filter_;
  std::string pattern_;
  const Operation& operation_;
};

}  // namespace hotkv
