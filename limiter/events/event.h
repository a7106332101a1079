// What is kept of a threshold, a ban or a minute's refusals. docs/events.md defines each field.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limiter/base/bytes.h"

namespace hotkv {

// The values of these two are stored.
enum class EventType : uint8_t { kThreshold, kBan, kDenied };
enum class RefusalCause : uint8_t { kLimit, kBan, kRule, kFull, kError };
inline constexpr std::array<std::string_view, 3> kEventTypeNames = {"threshold", "ban", "denied"};
inline constexpr std::array<std::string_view, 5> kRefusalCauseNames = {"limit", "ban", "rule", "full", "error"};

// Denials are kept apart from the other events, so that a flood of them pushes none of those out.
enum class EventStream : uint8_t { kNotices, kDenials };
inline constexpr std::array kEventStreams = {EventStream::kNotices, EventStream::kDenials};
constexpr EventStream StreamOf(EventType type) {
  return type == EventType::kDenied ? EventStream::kDenials : EventStream::kNotices;
}

// Positions rise from one event of a log to the next, and none lies before its event's time. So a time can be sought.
constexpr int64_t PositionAt(int64_t wall_ms) { return wall_ms * 1000; }

// For `used` and `limit`.
inline constexpr int64_t kNotKnown = -1;

// It borrows its texts.
struct Event {
  EventType type = EventType::kDenied;
  int64_t time_ms = 0;
  int64_t position = 0;
  // Without a limiter, the name is empty, or in a cluster its daemon's prefix.
  std::string_view limiter{};
  bool has_limiter = true;
  std::optional<std::string_view> key{};
  bool shadow = false;

  // Of a threshold, and of the last refusal.
  int64_t used = kNotKnown;
  int64_t limit = kNotKnown;

  int64_t percent = 0;
  std::string_view plan{};
  int64_t period_end_ms = 0;

  int64_t banned_ms = 0;
  int64_t count = 0;

  RefusalCause cause = RefusalCause::kLimit;
  int64_t requests = 0;
  int64_t units = 0;
  int64_t first_ms = 0;
  int64_t last_ms = 0;
  int64_t cost = 0;
  std::string_view gate{};
  std::string_view rule{};

  bool operator==(const Event&) const = default;
};

void AppendEvent(ByteBuffer& out, const Event& event);
// Takes any bytes, and fails the reader at bad ones.
Event ReadEvent(ByteReader& in);

// The gate and rule behind a request. The rule has no name if it stands for the gate's own limiters.
struct Origin {
  std::string gate{};
  std::string rule{};
};

// One request that is refused.
struct Refusal {
  RefusalCause cause = RefusalCause::kLimit;
  bool shadow = false;
  bool has_limiter = true;
  int64_t cost = 0;
  int64_t used = kNotKnown;
  int64_t limit = kNotKnown;
  const Origin* origin = nullptr;
};

}  // namespace hotkv
