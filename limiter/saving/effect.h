// The module's one stored format, as docs/internals/store-format.md lays it out. An effect states what a command
// changed in one limiter. A run of effects, of which the first has the definition, states a whole limiter: that is the
// RDB value. hotkv-admin gets its pages of a live limiter in this format too, from a daemon as from the module.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/cold/cold_range.h"
#include "limiter/limiter.h"

namespace hotkv {

inline constexpr int kEffectFormat = 3;
// The engine wants exactly nine characters.
inline constexpr const char* kTypeName = "hotkv-lim";
// A limiter is alone in its value, so ids tell nothing apart.
inline constexpr LimiterId kOnlyId = 1;
// In the year 4253. Up to here no odometer can overflow.
inline constexpr int64_t kLatestUs = int64_t{1} << 56;

// The time at which an effect was written.
struct Stamp {
  // By the limiter's clock.
  Now now;
  // How far the primary's wall clock is ahead of the writer's own. Only on a replica is it not 0.
  int64_t wall_lead_us = 0;
};

// What the effects so far have told of the two parts that are sent only when they change. Reads and sweeps may change
// them too, and send nothing.
struct Told {
  ClockJumps jumps{};
  uint64_t definition_version = 0;
};

// Replaces `out` with an effect of the limiter's tally and of what `changes` holds, and empties `changes`.
void WriteEffect(const Limiter& limiter, const Stamp& stamp, ChangeLog& changes, Told& told, ByteBuffer& out);

// Calls `take` with each effect of a run. None is empty, or much longer than a shard.
void WriteWholeLimiter(const Limiter& limiter, const Stamp& stamp, const std::function<void(std::string_view)>& take);

enum class IdSeed : uint8_t { kIncluded, kLeftOut };

// Replaces `out` with an effect that states the limiter, with only one page of its keys and overrides. If it has cold
// rows, `cold` has those from `first_hash` on. Returns the first hash of the next page, which is 0 after the last.
uint64_t WriteLimiterPage(Limiter& limiter, const ColdRange* cold, IdSeed seed, const Operation& operation,
                          uint64_t first_hash, ByteBuffer& out);

struct EffectFault {
  std::string message;
  // The effect is sound, but there is no limiter to apply it to.
  bool limiter_is_missing = false;
};

// Where an effect lands.
struct EffectTarget {
  std::string_view name;
  // If null, an effect with a definition makes it, with this seed and budget.
  std::unique_ptr<Limiter>& limiter;
  uint64_t seed = 0;
  MemoryBudget& budget;
};

// Takes any bytes, and updates `stamp`, which comes with the jumps that the effects before have told of. After a fault
// the limiter is still safe to use, but may hold part of the effect.
[[nodiscard]] std::optional<EffectFault> ApplyEffect(std::string_view effect, const EffectTarget& target, Stamp& stamp);

std::string NewerFormatMessage(uint64_t format);

}  // namespace hotkv
