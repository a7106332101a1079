// Reading a page of events. Each stream of each log is searched by itself, and what they have found is then merged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "limiter/events/event_index.h"
#include "limiter/partition.h"
#include "limiter/scope.h"

namespace hotkv {

// How far a reader has come in one stream of one log.
struct StreamPlace {
  uint32_t epoch = 0;
  EventStream stream = EventStream::kNotices;
  int64_t position = 0;

  bool IsOfSameStream(const StreamPlace& other) const { return epoch == other.epoch && stream == other.stream; }
  bool operator==(const StreamPlace&) const = default;
};

struct EventCursor {
  // Empty if the text is none.
  static std::optional<EventCursor> Parse(std::string_view text);
  std::string Text() const;

  // It has read nothing yet, and so cannot have missed anything.
  bool is_new = true;
  // A stream that has none is read from its start.
  std::vector<StreamPlace> places{};

  bool operator==(const EventCursor&) const = default;
};

struct EventQuery {
  static constexpr int64_t kMostEvents = 1000;

  EventCursor cursor{};
  std::optional<EventType> type{};
  std::optional<std::string> limiter{};
  std::optional<std::string> key{};
  int64_t since_ms = 0;
  int64_t count = 100;
  // Of a daemon in front of a cluster: only its limiters count, and their names lose it.
  std::optional<std::string> prefix{};
  // The reader's. An event without a limiter goes by its gate.
  Scope scope{};

  bool operator==(const EventQuery&) const = default;
};

// What was found in one stream.
struct StreamPage {
  // Everything up to here has been looked at.
  StreamPlace reached{};
  bool has_more = false;
  bool has_lost = false;
  // Encoded.
  std::string events{};
};

// Takes a stream's blocks in order, from the one that holds the position after from(), for as long as it wants_more().
class StreamSearch {
 public:
  // The query outlives it.
  StreamSearch(const EventQuery& query, const EventIndex& index, EventStream stream);

  int64_t from() const { return page_.reached.position; }
  bool wants_more() const;
  // False if it is damaged.
  [[nodiscard]] bool Take(int64_t last_position, std::string_view block);
  // By the index as it is now, since events may have been thrown away during the search.
  StreamPage Finish(const EventIndex& index);

 private:
  bool Matches(Event& event) const;

  const EventQuery& query_;
  std::optional<Partitions> partitions_;
  // What a block has to hold for any of its events to match.
  std::string needle_;
  int64_t head_;
  // Empty if the reader cannot miss anything.
  std::optional<int64_t> wanted_after_;
  StreamPage page_;
  ByteBuffer found_;
  int64_t count_ = 0;
  size_t work_ = 0;
};

struct EventPage {
  struct Entry {
    std::string id;
    Event event;
  };

  // The events borrow from `pages`, which are those of every stream that has ever had any.
  static EventPage Merge(const EventQuery& query, std::span<const StreamPage> pages);

  EventCursor next{};
  bool has_more = false;
  bool has_lost = false;
  std::vector<Entry> entries{};
};

}  // namespace hotkv
