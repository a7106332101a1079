#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "limiter/keys/key.h"

namespace hotkv {

struct RowKeyHash {
  size_t operator()(std::string_view row_key) const { return HashKey(row_key, 0).hash; }
};

// The latest bytes of some cold rows, by row key. A row that is removed has no bytes.
//
// They keep the order in which they came. Keys leave memory in the store's order, in which it takes them fastest.
class RowChanges {
 public:
  RowChanges() = default;
  RowChanges(RowChanges&&) noexcept = default;
  RowChanges& operator=(RowChanges&&) = default;
  ~RowChanges() = default;

  void Set(std::string row_key, std::string bytes) {
    auto& change = changes_.emplace_back(std::move(row_key), std::string());
    const auto [at, is_new] = by_row_key_.try_emplace(change.first, &change.second);
    *at->second = std::move(bytes);
    if (!is_new) changes_.pop_back();
  }
  // Adds those of its rows that have no change here.
  void AddOlder(const RowChanges& older) {
    for (const auto& [row_key, bytes] : older) {
      if (Find(row_key) == nullptr) Set(row_key, bytes);
    }
  }
  const std::string* Find(std::string_view row_key) const {
    const auto found = by_row_key_.find(row_key);
    return found != by_row_key_.end() ? found->second : nullptr;
  }

  using List = std::deque<std::pair<std::string, std::string>>;
  List::const_iterator begin() const { return changes_.begin(); }
  List::const_iterator end() const { return changes_.end(); }
  size_t size() const { return changes_.size(); }
  bool empty() const { return changes_.empty(); }

 private:
  List changes_;
  absl::flat_hash_map<std::string_view, std::string*, RowKeyHash> by_row_key_;
};

}  // namespace hotkv
