#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <string_view>

#include "limiter/base/numbers.h"
#include "limiter/events/event_index.h"
#include "limiter/events/refusal_sums.h"
#include "limiter/time/now.h"

namespace hotkv {

// Events of one stream, one after another.
struct EventBlock {
  // The position of its last one.
  int64_t last = 0;
  std::string bytes{};
};

// Makes a host's events, gives them their positions, and throws the old ones away. A daemon takes its blocks to the
// store. The module leaves them here, and sends updates to its replicas. It does no I/O, and reads no clock.
class EventLog {
 public:
  using Blocks = std::deque<EventBlock>;
  enum class Host : uint8_t { kDaemon, kModule };

  explicit EventLog(Host host = Host::kDaemon) : host_(host) {}

  // Goes on from this index. Until then it only sums refusals.
  void Start(EventIndex index);
  void set_retention(const EventRetention& retention) { retention_ = retention; }

  // A threshold or a ban. It gets its time and position here.
  void Add(Event event, const Now& now);
  void Refuse(std::string_view limiter, std::string_view key, const Refusal& refusal, const Now& now) {
    if (retention_.bytes == 0) return;
    if (now.wall_us >= minute_end_us_) CloseMinute(now);
    sums_.Add(limiter, key, refusal, now.wall_ms());
  }
  // Refusals that a daemon has summed.
  void Merge(const Event& sum, const Now& now);
  // Closes the minute if it is over. Call it a few times a second, and before each read.
  void Advance(const Now& now);
  void Trim(const Now& now);

  const EventIndex& index() const { return index_; }
  const Blocks& blocks(EventStream stream) const { return blocks_.at(static_cast<size_t>(stream)); }
  RefusalSums& sums() { return sums_; }
  // It has never had an event or a refusal.
  bool empty() const { return index_.epoch == 0 && sums_.empty(); }
  // Since the last TakeBlocks or TakeUpdate.
  bool has_changes() const { return has_changes_; }

  // For a daemon

  // They are saved together with the index as it is now.
  void TakeBlocks(const std::function<void(EventStream, EventBlock)>& take);
  // For a stop: the next start goes on with the same minute, so that it has its events once.
  void SaveSums();
  // The blocks that were taken are lost.
  void ForgetTaken();

  // For the module. An update has the epoch, what was thrown away, and events. Those without a position are the sums
  // of the open minute, which so outlast a restart or a failover.

  // Puts the sums that have changed into the next update.
  void ShareSums();
  // Empty if there is nothing new.
  std::string TakeUpdate();
  // Updates that state the whole log.
  void WriteWhole(const std::function<void(std::string_view)>& take) const;
  // Takes any bytes. After false, it may hold a part of them.
  [[nodiscard]] bool Apply(std::string_view update);

 private:
  // Turns the sums so far into events.
  [[gnu::noinline]] void CloseMinute(const Now& now);
  void GoOnInMinuteOf(const Event& sum);
  std::string EncodeSums() const;
  void Append(Event event);
  void Place(EventStream stream, int64_t position, std::string_view bytes);
  void DropOldBlocks();
  std::string UpdateOf(std::string_view events) const;

  Host host_;
  EventRetention retention_;
  // Of the minute whose refusals are being summed.
  int64_t minute_end_us_ = kMaxInteger;
  bool has_changes_ = false;
  RefusalSums sums_;
  EventIndex index_;
  std::array<Blocks, kEventStreams.size()> blocks_;
  // The last position of each stream that is not in its blocks.
  std::array<int64_t, kEventStreams.size()> taken_{};
  // The module's events since the last update; and room to encode one.
  ByteBuffer fresh_;
};

}  // namespace hotkv
