#include "limiter/events/event_index.h"

#include <algorithm>
#include <numeric>

#include "limiter/base/numbers.h"

namespace hotkv {

int64_t EventIndex::Stream::CountBytes() const {
  return std::accumulate(segments.begin(), segments.end(), int64_t{0},
                         [](int64_t sum, const Segment& segment) { return SaturatingAdd(sum, segment.bytes); });
}

std::optional<EventIndex> EventIndex::Decode(std::string_view bytes) {
  ByteReader in(bytes);
  EventIndex index = {.epoch = static_cast<uint32_t>(in.AtMost(UINT32_MAX)), .head = in.AtMost(kMaxInteger / 2)};
  for (Stream& stream : index.streams) {
    int64_t last = stream.thrown_away = in.AtMost(index.head);
    for (int64_t count = in.AtMost(std::ssize(bytes)); count > 0; --count) {
      const int64_t first = last + in.AtMost(index.head - last);
      last = first + in.AtMost(index.head - first);
      stream.segments.push_back({first, last, in.AtMost(kMaxInteger / 2)});
    }
  }
  index.open_sums = in.Bytes(in.remaining());
  return in.ok() ? std::optional(std::move(index)) : std::nullopt;
}

std::string EventIndex::Encode() const {
  ByteBuffer out;
  const auto append = [&out](auto... numbers) { (out.AppendVarint(static_cast<uint64_t>(numbers)), ...); };
  append(epoch, head);
  for (const Stream& stream : streams) {
    append(stream.thrown_away, stream.segments.size());
    int64_t before = stream.thrown_away;
    for (const auto& [first, last, bytes] : stream.segments)
      append(first - std::exchange(before, last), last - first, bytes);
  }
  return std::string(out.view()) + open_sums;
}

bool EventIndex::Add(EventStream stream, int64_t position, int64_t bytes, const EventRetention& retention) {
  constexpr int64_t kSegments = 64;
  std::vector<Segment>& segments = (*this)[stream].segments;
  const bool starts = segments.empty() || segments.back().bytes >= retention.bytes / kSegments ||
                      position - segments.back().first >= PositionAt(retention.age_ms) / kSegments;
  if (starts) segments.push_back({.first = position});
  segments.back().last = position;
  segments.back().bytes += bytes;
  head = std::max(head, position);
  return starts;
}

// Notices may take three quarters of the room, and denials have what they leave.
bool EventIndex::Trim(int64_t now_ms, const EventRetention& retention) {
  const int64_t oldest = PositionAt(now_ms - retention.age_ms);
  bool has_trimmed = false;
  int64_t room = retention.bytes / 4 * 3;
  for (Stream& stream : streams) {
    int64_t bytes = stream.CountBytes();
    auto kept = stream.segments.begin();
    for (; kept != stream.segments.end() && (bytes > room || kept->last < oldest); ++kept) {
      bytes -= kept->bytes;
      stream.thrown_away = kept->last;
      has_trimmed = true;
    }
    stream.segments.erase(stream.segments.begin(), kept);
    room = retention.bytes - std::max<int64_t>(0, bytes);
  }
  return has_trimmed;
}

}  // namespace hotkv
