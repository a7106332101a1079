#pragma once

#include <variant>

#include "limiter/algorithms/all.h"
#include "limiter/base/prefetch.h"

namespace hotkv {

// A policy, and its algorithm's odometer.
class Meter {
 public:
  // The policy has passed FindFault, apart from its zone.
  Meter(Policy policy, const Odometer& odometer);
  // The odometer of a new limiter.
  static Odometer Start(const Policy& policy, Now now);

  // Calls `use` with the algorithm.
  template <typename Use>
  decltype(auto) Visit(Use use) {
    return std::visit(use, algorithm_);
  }

  // What a plain check reads of it.
  void Prefetch() const {
    PrefetchLine(&policy_.limit);
    PrefetchLine(&has_plain_checks_);
    PrefetchObject(algorithm_);
  }

  // The policy has the same algorithm.
  void Define(Policy policy, Now now);
  bool CanHold(const KeyState& state) const;
  bool CanTake(const Step& step) const;

  const Policy& policy() const { return policy_; }
  Odometer odometer() const {
    return std::visit([](const auto& algorithm) { return algorithm.odometer(); }, algorithm_);
  }
  // Null unless it is a fixed window.
  Periods* periods() {
    auto* window = std::get_if<FixedWindow>(&algorithm_);
    return window != nullptr ? &window->periods() : nullptr;
  }
  const Periods* periods() const { return const_cast<Meter*>(this)->periods(); }
  const AlgorithmFacts& facts() const { return *facts_; }
  // A check only weighs and charges, unless the key has holds.
  bool has_plain_checks() const { return has_plain_checks_; }
  // Null unless a key with its own limit needs an odometer of its own.
  const Drain* drain() const;

 private:
  bool HasPlainChecks() const {
    return facts_->takes_checks() && policy_.ban_ms.empty() && policy_.notify.empty() && policy_.limit > 0;
  }

  Policy policy_;
  const AlgorithmFacts* facts_;
  bool has_plain_checks_ = HasPlainChecks();
  AnyAlgorithm algorithm_;
};

}  // namespace hotkv
