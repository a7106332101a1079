#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/events/event.h"

namespace hotkv {

struct EventRetention {
  int64_t age_ms = 7 * int64_t{86'400'000};
  // With 0, no event is made.
  int64_t bytes = int64_t{256} << 20;
};

// Which events of a log are kept, and how much room they take, without the events themselves.
struct EventIndex {
  // Events that are thrown away together. Each has about a 64th of the retention.
  struct Segment {
    // Positions.
    int64_t first = 0;
    int64_t last = 0;
    int64_t bytes = 0;
  };
  struct Stream {
    int64_t CountBytes() const;

    // All up to this position are gone.
    int64_t thrown_away = 0;
    std::vector<Segment> segments{};
  };

  // Empty at bad bytes.
  static std::optional<EventIndex> Decode(std::string_view bytes);
  std::string Encode() const;

  // True if the event starts a segment.
  bool Add(EventStream stream, int64_t position, int64_t bytes, const EventRetention& retention);
  // True if it has thrown any away.
  bool Trim(int64_t now_ms, const EventRetention& retention);

  Stream& operator[](EventStream stream) { return streams.at(static_cast<size_t>(stream)); }
  const Stream& operator[](EventStream stream) const { return streams.at(static_cast<size_t>(stream)); }

  // Tells this log from any other, such as the one before a restore. It is drawn for the first event.
  uint32_t epoch = 0;
  // The position of the latest event.
  int64_t head = 0;
  std::array<Stream, kEventStreams.size()> streams{};
  // The sums of the minute in which a daemon has stopped, as events without a position.
  std::string open_sums{};
};

}  // namespace hotkv
