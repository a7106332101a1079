#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/base/pattern.h"

namespace hotkv {

// The limiters that a user may see and use.
struct Scope {
  bool is_whole() const { return limiters.empty(); }
  bool Has(std::string_view limiter) const {
    return is_whole() || std::ranges::any_of(limiters, [limiter](const Pattern& one) { return one.Matches(limiter); });
  }
  bool HasGate(std::string_view gate) const { return is_whole() || std::ranges::count(gates, gate) > 0; }

  // With none, it has the whole daemon.
  std::vector<Pattern> limiters{};
  // Those that charge some of its limiters, and no other.
  std::vector<std::string> gates{};

  bool operator==(const Scope&) const = default;
};

inline const Scope kWholeScope;

}  // namespace hotkv
