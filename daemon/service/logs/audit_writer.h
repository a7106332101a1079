#pragma once

#include <spdlog/common.h>
#include <spdlog/details/log_msg.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "daemon/service/logs/log.h"
#include "limiter/base/mutex.h"

namespace hotkv {

// Writes the audit trail on a thread of its own. The log's queue has room for a thousand lines and then drops them, but
// one pipeline can assign a million keys. So this queue grows, and the trail itself says if even that was not enough.
//
// Lines that the trail refuses go to a fallback, and the trail marks the gap as soon as it takes a line again.
class AuditWriter {
 public:
  static constexpr size_t kMaxQueuedBytes = size_t{64} << 20;

  // A sink throws if it does not take a line.
  struct Outputs {
    spdlog::sink_ptr trail;
    // The first that takes a line gets it.
    std::vector<spdlog::sink_ptr> fallbacks{};
    // An empty file, which a full disk still has room for. While it exists, a gap is not marked yet, so that the next
    // process can do that.
    std::filesystem::path gap_file{};
  };

  explicit AuditWriter(Outputs outputs, size_t max_queued_bytes = kMaxQueuedBytes);
  AuditWriter(const AuditWriter&) = delete;
  AuditWriter& operator=(const AuditWriter&) = delete;
  // Waits until all is written.
  ~AuditWriter();

  void Add(std::string text);

 private:
  struct Line {
    spdlog::log_clock::time_point time;
    std::string text;
  };
  struct Queue {
    std::vector<Line> lines;
    size_t bytes = 0;
    // Those that came after them, and found no room.
    uint64_t lost = 0;
  };
  // What the trail has refused since its last line.
  struct Gap {
    uint64_t changes = 0;
    // An earlier process has begun it, so the count is not known.
    bool is_inherited = false;
  };

  void Run();
  void Write(const Queue& queue);
  void MarkGap(Gap gap);
  // `changes` is how many the line stands for.
  void Write(const spdlog::details::log_msg& line, uint64_t changes);
  bool WriteToTrail(const spdlog::details::log_msg& line);
  void KeepGapFile(bool wanted);

  // These are for the writer's thread.
  Outputs outputs_;
  std::optional<Gap> gap_;
  bool has_gap_file_ = false;
  ThrottledLog failures_;

  size_t max_queued_bytes_;
  Mutex mutex_;
  std::condition_variable wake_;
  Queue queue_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace hotkv
