// A key of a fixed window notes its usage under a mark. That is the number of one of the limiter's periods, unless the
// key has periods of its own. Their marks lie above all numbers, and are stored.
#pragma once

#include <algorithm>
#include <cstdint>

namespace hotkv {

inline constexpr uint64_t kFirstOwnMark = uint64_t{1} << 61;
inline constexpr uint64_t kFirstFormerMark = uint64_t{1} << 62;
inline constexpr int kMarkTimeBits = 48;
inline constexpr int64_t kLastMarkMs = (int64_t{1} << kMarkTimeBits) - 1;
inline constexpr int64_t kLastClock = (kFirstOwnMark >> kMarkTimeBits) - 1;

constexpr bool IsOwnMark(uint64_t mark) { return mark >= kFirstOwnMark; }

// Of a period under the key's anchor. It tells a check all that it needs: the end, and OwnHistory::clock at the charge.
constexpr uint64_t OwnMark(int64_t clock, int64_t end_ms) {
  return kFirstOwnMark | static_cast<uint64_t>((clock << kMarkTimeBits) | std::clamp<int64_t>(end_ms, 0, kLastMarkMs));
}
constexpr int64_t EndOfMark(uint64_t mark) { return static_cast<int64_t>(mark) & kLastMarkMs; }
constexpr int64_t ClockOfMark(uint64_t mark) { return static_cast<int64_t>(mark >> kMarkTimeBits) & kLastClock; }

// Of a period that lies this many before the first one under the key's anchor. The key's books have its dates.
constexpr uint64_t FormerMark(int64_t before) { return kFirstFormerMark | OwnMark(0, before); }
constexpr bool IsFormerMark(uint64_t mark) { return mark >= kFirstFormerMark; }
constexpr int64_t PlaceOfFormerMark(uint64_t mark) { return EndOfMark(mark); }

// Where keys are counted by mark, all own marks count as one, since each key may have another.
constexpr uint64_t CountedMark(uint64_t mark) { return std::min(mark, kFirstOwnMark); }

}  // namespace hotkv
