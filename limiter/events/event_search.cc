#include "limiter/events/event_search.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "limiter/base/numbers.h"

namespace hotkv {
namespace {

// In bytes that are decoded, for one stream. A block that is only searched for a key counts as less.
constexpr size_t kMostEventWork = size_t{512} << 10;
constexpr size_t kSkippedBytesPerWork = 8;
constexpr size_t kWorkPerBlock = 64;

std::string InHex(uint64_t number) {
  std::array<char, 16> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number, 16).ptr};
}

// Takes a number and the mark after it, which the last one lacks.
std::optional<uint64_t> TakeHex(std::string_view& text, char mark) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, 16);
  text = {end, text.end()};
  if (error != std::errc() || (!text.empty() && (text.front() != mark || text.size() == 1))) return std::nullopt;
  text.remove_prefix(text.empty() ? 0 : 1);
  return number;
}

}  // namespace

// A place is its epoch with its stream, a dash and its position. Dots part the places.
std::optional<EventCursor> EventCursor::Parse(std::string_view text) {
  constexpr size_t kMostPlaces = 2048;
  EventCursor cursor = {.is_new = text == "0"};
  if (text == "0" || text == "1") return cursor;
  do {
    const std::optional<uint64_t> stream = TakeHex(text, '-');
    const std::optional<uint64_t> position = TakeHex(text, '.');
    if (!stream || !position || *stream / 2 > UINT32_MAX || *position > kMaxInteger / 2) return std::nullopt;
    cursor.places.push_back(
        {static_cast<uint32_t>(*stream / 2), static_cast<EventStream>(*stream % 2), static_cast<int64_t>(*position)});
  } while (!text.empty() && cursor.places.size() < kMostPlaces);
  return text.empty() ? std::optional(std::move(cursor)) : std::nullopt;
}

std::string EventCursor::Text() const {
  std::string text;
  for (const auto& [epoch, stream, position] : places) {
    text += (text.empty() ? "" : ".") + InHex((uint64_t{epoch} * 2) + static_cast<uint64_t>(stream)) + "-" +
            InHex(static_cast<uint64_t>(position));
  }
  if (text.empty()) text = is_new ? "0" : "1";
  return text;
}

StreamSearch::StreamSearch(const EventQuery& query, const EventIndex& index, EventStream stream)
    : query_(query), head_(index.head), page_{.reached = {index.epoch, stream}} {
  if (query.prefix) partitions_.emplace(*query.prefix, 1);
  ByteBuffer key;
  if (query.key) key.AppendSized(*query.key);
  needle_ = query.key ? std::string(key.view()) : query.limiter.value_or("");

  int64_t after = PositionAt(query.since_ms) - 1;
  for (const StreamPlace& place : query.cursor.places) {
    if (!place.IsOfSameStream(page_.reached)) continue;
    after = std::max(after, place.position);
    // The log has been put back to an earlier state.
    page_.has_lost = place.position > head_;
  }
  const bool is_wanted = !query.type || StreamOf(*query.type) == stream;
  if (is_wanted && !query.cursor.is_new) wanted_after_ = std::max<int64_t>(0, after);
  page_.reached.position = is_wanted ? std::clamp(after, index[stream].thrown_away, head_) : head_;
}

bool StreamSearch::wants_more() const { return from() < head_ && count_ < query_.count && work_ < kMostEventWork; }

bool StreamSearch::Take(int64_t last_position, std::string_view block) {
  const bool may_match = memmem(block.data(), block.size(), needle_.data(), needle_.size()) != nullptr;
  work_ += kWorkPerBlock + (may_match ? block.size() : block.size() / kSkippedBytesPerWork);
  for (ByteReader in(may_match ? block : std::string_view()); !in.empty();) {
    Event event = ReadEvent(in);
    if (!in.ok()) return false;
    if (event.position <= from() || event.position > head_ || !Matches(event)) continue;
    AppendEvent(found_, event);
    if (++count_ < query_.count) continue;
    last_position = event.position;
    break;
  }
  page_.reached.position = std::clamp(last_position, from(), head_);
  return true;
}

bool StreamSearch::Matches(Event& event) const {
  if (event.time_ms < query_.since_ms || event.type != query_.type.value_or(event.type)) return false;
  if (query_.key && event.key != *query_.key) return false;
  if (partitions_) {
    const std::optional<Partitions::Place> place = partitions_->Locate(event.limiter);
    if (!place) return false;
    event.limiter = place->name;
  }
  if (!(event.has_limiter ? query_.scope.Has(event.limiter) : query_.scope.HasGate(event.gate))) return false;
  return !query_.limiter || (event.has_limiter && event.limiter == *query_.limiter);
}

StreamPage StreamSearch::Finish(const EventIndex& index) {
  const EventIndex::Stream& stream = index[page_.reached.stream];
  // If it still wants more, the blocks have ended.
  page_.has_more = !wants_more() && !stream.segments.empty() && from() < std::min(head_, stream.segments.back().last);
  if (!page_.has_more) page_.reached.position = head_;
  page_.has_lost |= wanted_after_ && stream.thrown_away > *wanted_after_;
  page_.events = found_.view();
  return std::move(page_);
}

EventPage EventPage::Merge(const EventQuery& query, std::span<const StreamPage> pages) {
  EventPage merged = {.next = {.is_new = false}};
  // Beyond this, some stream may have an earlier event than another has found.
  int64_t horizon = kMaxInteger;
  for (const StreamPage& page : pages) {
    if (page.has_more) horizon = std::min(horizon, page.reached.position);
    merged.has_more |= page.has_more;
    merged.has_lost |= page.has_lost;
    merged.next.places.push_back(page.reached);
  }
  for (const StreamPlace& place : query.cursor.places) {
    const auto is_same = [&place](const StreamPage& page) { return page.reached.IsOfSameStream(place); };
    merged.has_lost |= std::ranges::none_of(pages, is_same);
  }

  std::vector<std::pair<Event, StreamPlace*>> found;
  for (size_t i = 0; i < pages.size(); ++i) {
    for (ByteReader in(pages[i].events); !in.empty();) {
      if (const Event event = ReadEvent(in); in.ok()) found.emplace_back(event, &merged.next.places[i]);
    }
  }
  std::ranges::sort(found, {}, [](const auto& one) { return one.first.position; });
  for (const auto& [event, place] : found) {
    if (event.position <= horizon && std::ssize(merged.entries) < query.count) {
      merged.entries.push_back({InHex(place->epoch) + "-" + InHex(static_cast<uint64_t>(event.position)), event});
    } else {
      place->position = std::min(place->position, event.position - 1);
      merged.has_more = true;
    }
  }
  return merged;
}

}  // namespace hotkv
