#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <functional>
#include <list>
#include <string>
#include <string_view>
#include <unordered_map>

#include "limiter/base/random_seed.h"
#include "limiter/events/event.h"

namespace hotkv {

// Sums refusals by limiter, key, cause and rule. Those of the keys that it has no room to name are summed without one.
class RefusalSums {
 public:
  static constexpr size_t kMostKeysPerLimiter = 1000;
  // For all limiters together. It holds about 50,000 keys.
  static constexpr size_t kMostBytes = size_t{16} << 20;

  RefusalSums() = default;
  RefusalSums(const RefusalSums&) = delete;
  RefusalSums& operator=(const RefusalSums&) = delete;
  ~RefusalSums() = default;

  void Add(std::string_view limiter, std::string_view key, const Refusal& refusal, int64_t now_ms);
  // A sum that was made elsewhere.
  void Add(const Event& sum);
  // For a copy: it takes the place of the same sum's earlier state.
  void Replace(const Event& sum);
  void Clear();

  // These give the sums as events without a time or a position, in the order in which they began.
  using Visitor = std::function<void(const Event&)>;
  void Visit(const Visitor& visit) const;
  // Since the last call.
  void VisitChanged(const Visitor& visit);

  bool empty() const { return sums_.empty(); }

 private:
  struct Sum {
    Event event;
    // The next one of the same limiter and key.
    Sum* next = nullptr;
    int64_t visited_requests = 0;
  };
  struct OfLimiter {
    std::string_view name;
    // By the hashes of the keys.
    std::unordered_map<uint64_t, Sum*> named{};
    Sum* rest = nullptr;
  };

  // What tells the sums of one key apart.
  struct Kind {
    RefusalCause cause;
    bool shadow;
    bool has_limiter;
    std::string_view gate{};
    std::string_view rule{};
  };

  Event& Find(const Event& sum);
  Event& Find(std::string_view limiter, const std::string_view* key, const Kind& kind);
  [[gnu::noinline]] void FindLimiter(std::string_view name);
  [[gnu::noinline]] Event& Begin(Sum*& first, const std::string_view* key, const Kind& kind);
  std::string_view Keep(std::string_view text);

  uint64_t seed_ = RandomSeed();
  std::list<Sum> sums_;
  std::forward_list<std::string> texts_;
  std::unordered_map<std::string_view, OfLimiter> limiters_;
  OfLimiter* last_ = nullptr;
  size_t bytes_ = 0;
  // By the hashes of all named keys. Most keys of a flood find no bit, and so are spared a search whose branches the
  // processor cannot predict.
  std::bitset<size_t{1} << 16> may_be_named_;
};

}  // namespace hotkv
