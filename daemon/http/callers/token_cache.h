#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "daemon/tokens/token.h"

namespace hotkv::http {

// The tokens that have been read lately. When its newer half is full, the older one is forgotten.
class TokenCache {
 public:
  using Shared = std::shared_ptr<const tokens::Token>;

  explicit TokenCache(size_t max_bytes) : half_bytes_(max_bytes / 2) {}

  // Null if it does not have it.
  Shared Find(std::string_view text) {
    const absl::string_view wanted(text.data(), text.size());
    if (const auto found = newer_.find(wanted); found != newer_.end()) return found->second;
    auto node = older_.extract(wanted);
    if (node.empty()) return nullptr;
    Add(std::move(node.key()), node.mapped());
    return node.mapped();
  }
  void Add(std::string text, Shared token) {
    constexpr size_t kBytesOfSlot = 128;
    if (newer_bytes_ >= half_bytes_) Age();
    newer_bytes_ += kBytesOfSlot + text.size() + token->memory_bytes();
    newer_.insert_or_assign(std::move(text), std::move(token));
  }
  void Clear() { *this = TokenCache(2 * half_bytes_); }

 private:
  void Age() {
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
  }

  size_t half_bytes_;
  size_t newer_bytes_ = 0;
  absl::flat_hash_map<std::string, Shared> newer_;
  absl::flat_hash_map<std::string, Shared> older_;
};

}  // namespace hotkv::http
