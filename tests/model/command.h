// Commands as values, so that one can be put to the model and to the real limiters, kept, and put again.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "limiter/registry.h"

namespace hotkv {

struct Command {
  enum class Verb : uint8_t { kDefine, kDrop, kOverride, kCheck, kPeek, kReset, kAdjust, kCheckAll, kStats };
  struct Target {
    std::string name;
    std::string key{};
    // A cost, or ADJUST's delta.
    int64_t units = 0;
  };

  Verb verb = Verb::kStats;
  Now now{};
  // One, but for CHECKALL. Only DEFINE names a limiter that may not exist.
  std::vector<Target> targets{};
  Policy policy{};
  std::optional<int64_t> own_limit{};
  int64_t age_ms = 0;
};

// The integers of a reply, in order. STATS gives the window and the four totals.
using Answer = std::vector<int64_t>;
inline const Answer kNoRoom = {-1};

Answer Execute(const Command& command, Registry& registry, ChangeLog& changes);

std::string Describe(const Command& command);
std::string Describe(const Answer& answer);

}  // namespace hotkv
