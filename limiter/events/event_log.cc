#include "limiter/events/event_log.h"

#include <algorithm>
#include <utility>

#include "limiter/time/wall_clock.h"

namespace hotkv {
namespace {

constexpr int64_t kEventMinuteUs = 60'000'000;
constexpr size_t kEventBlockBytes = size_t{16} << 10;
// What a row of the store takes beside its value.
constexpr int64_t kEventBlockOverhead = 32;

int64_t EndOfMinuteUs(int64_t wall_ms) { return ((wall_ms / 60'000) + 1) * kEventMinuteUs; }

int64_t LastPositionOf(const EventIndex::Stream& stream) {
  return stream.segments.empty() ? stream.thrown_away : stream.segments.back().last;
}

}  // namespace

void EventLog::Start(EventIndex index) {
  index_ = std::move(index);
  blocks_ = {};
  std::ranges::transform(index_.streams, taken_.begin(), LastPositionOf);
  minute_end_us_ = 0;
  const std::string saved = std::exchange(index_.open_sums, {});
  for (ByteReader in(saved); !in.empty();) {
    const Event sum = ReadEvent(in);
    if (!in.ok()) break;
    sums_.Add(sum);
    GoOnInMinuteOf(sum);
  }
}

void EventLog::GoOnInMinuteOf(const Event& sum) {
  // Nothing overflows, whatever the bytes say.
  minute_end_us_ = EndOfMinuteUs(std::clamp<int64_t>(sum.last_ms, 0, kMaxInteger / 2000));
}

std::string EventLog::EncodeSums() const {
  ByteBuffer out;
  sums_.Visit([&out](const Event& sum) { AppendEvent(out, sum); });
  return std::string(out.view());
}

void EventLog::SaveSums() {
  index_.open_sums = EncodeSums();
  has_changes_ |= !sums_.empty();
}

void EventLog::Add(Event event, const Now& now) {
  if (retention_.bytes == 0) return;
  if (now.wall_us >= minute_end_us_) CloseMinute(now);
  event.time_ms = now.wall_ms();
  Append(event);
}

void EventLog::Merge(const Event& sum, const Now& now) {
  Advance(now);
  if (retention_.bytes > 0) sums_.Add(sum);
}

void EventLog::Advance(const Now& now) {
  const bool has_stepped_back = now.wall_us < minute_end_us_ - (2 * kEventMinuteUs);
  if (now.wall_us >= minute_end_us_ || has_stepped_back) CloseMinute(now);
}

void EventLog::CloseMinute(const Now& now) {
  const int64_t end_us = std::exchange(minute_end_us_, EndOfMinuteUs(now.wall_ms()));
  // What was summed before the start joins the first minute.
  if (end_us == 0) return;
  sums_.Visit([&](Event sum) {
    if (!sum.key) sum.used = sum.limit = kNotKnown;
    sum.time_ms = std::min(now.wall_us, end_us) / 1000;
    Append(sum);
  });
  sums_.Clear();
  index_.open_sums.clear();
}

void EventLog::Trim(const Now& now) {
  // By the earliest time that may yet prove right, so that a jump of the clock throws nothing away. For a new store
  // that would be any time.
  const int64_t lowest_lead_us = now.jumps.lowest_lead_us > -kFirstUsualMs * 1000 ? now.jumps.lowest_lead_us : 0;
  const int64_t doubt_us = std::max<int64_t>(0, now.jumps.lead_us - lowest_lead_us);
  if (!index_.Trim((now.wall_us - doubt_us) / 1000, retention_)) return;
  has_changes_ = true;
  DropOldBlocks();
}

void EventLog::DropOldBlocks() {
  for (const EventStream stream : kEventStreams) {
    Blocks& blocks = blocks_.at(static_cast<size_t>(stream));
    while (!blocks.empty() && blocks.front().last <= index_[stream].thrown_away) blocks.pop_front();
  }
}

void EventLog::Append(Event event) {
  while (index_.epoch == 0) index_.epoch = static_cast<uint32_t>(RandomSeed());
  event.position = std::max(index_.head + 1, PositionAt(event.time_ms));
  if (host_ == Host::kDaemon) fresh_.Clear();
  const size_t start = fresh_.size();
  AppendEvent(fresh_, event);
  Place(StreamOf(event.type), event.position, fresh_.view().substr(start));
  has_changes_ = true;
}

void EventLog::Place(EventStream stream, int64_t position, std::string_view bytes) {
  Blocks& blocks = blocks_.at(static_cast<size_t>(stream));
  const bool is_full = blocks.empty() || blocks.back().bytes.size() >= kEventBlockBytes;
  if (index_.Add(stream, position, std::ssize(bytes) + (is_full ? kEventBlockOverhead : 0), retention_) || is_full) {
    if (!blocks.empty()) blocks.back().bytes.shrink_to_fit();
    blocks.emplace_back();
  }
  blocks.back().last = position;
  blocks.back().bytes += bytes;
}

void EventLog::TakeBlocks(const std::function<void(EventStream, EventBlock)>& take) {
  for (const EventStream stream : kEventStreams) {
    for (EventBlock& block : std::exchange(blocks_.at(static_cast<size_t>(stream)), {})) take(stream, std::move(block));
  }
  std::ranges::transform(index_.streams, taken_.begin(), LastPositionOf);
  has_changes_ = false;
}

void EventLog::ForgetTaken() {
  for (const EventStream stream : kEventStreams) {
    auto& [thrown_away, segments] = index_[stream];
    thrown_away = std::max(thrown_away, taken_.at(static_cast<size_t>(stream)));
    std::erase_if(segments, [gone = thrown_away](const EventIndex::Segment& of) { return of.last <= gone; });
    if (!segments.empty()) segments.front().first = std::max(segments.front().first, thrown_away);
  }
  has_changes_ = index_.epoch != 0;
}

std::string EventLog::UpdateOf(std::string_view events) const {
  ByteBuffer out;
  out.AppendVarint(index_.epoch);
  for (const EventIndex::Stream& stream : index_.streams) out.AppendVarint(static_cast<uint64_t>(stream.thrown_away));
  return std::string(out.view()).append(events);
}

void EventLog::ShareSums() {
  sums_.VisitChanged([this](const Event& sum) { AppendEvent(fresh_, sum); });
  has_changes_ |= !fresh_.empty();
}

std::string EventLog::TakeUpdate() {
  has_changes_ = false;
  return fresh_.empty() ? "" : UpdateOf(std::exchange(fresh_, {}).view());
}

void EventLog::WriteWhole(const std::function<void(std::string_view)>& take) const {
  for (const Blocks& blocks : blocks_) {
    for (const EventBlock& block : blocks) take(UpdateOf(block.bytes));
  }
  if (!empty()) take(UpdateOf(EncodeSums()));
}

bool EventLog::Apply(std::string_view update) {
  ByteReader in(update);
  if (const auto epoch = static_cast<uint32_t>(in.AtMost(UINT32_MAX)); epoch != index_.epoch) {
    index_ = {.epoch = epoch};
    blocks_ = {};
  }
  for (auto& [thrown_away, segments] : index_.streams) {
    thrown_away = std::max(thrown_away, in.AtMost(kMaxInteger / 2));
    index_.head = std::max(index_.head, thrown_away);
    std::erase_if(segments, [gone = thrown_away](const EventIndex::Segment& of) { return of.last <= gone; });
  }
  DropOldBlocks();
  while (!in.empty()) {
    const std::string_view rest = update.substr(update.size() - in.remaining());
    const Event event = ReadEvent(in);
    const EventStream stream = StreamOf(event.type);
    if (!in.ok()) break;
    if (event.position == 0) {
      sums_.Replace(event);
      GoOnInMinuteOf(event);
    } else if (event.position > LastPositionOf(index_[stream])) {
      Place(stream, event.position, rest.substr(0, rest.size() - in.remaining()));
      if (stream == EventStream::kDenials && !sums_.empty()) sums_.Clear();
    }
  }
  return in.ok();
}

}  // namespace hotkv
