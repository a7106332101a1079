#pragma once

#include <spdlog/common.h>

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace hotkv {

// Writes the audit trail on a thread of its own. The log's queue has room for a thousand lines and then drops them, but
// one pipeline can assign a million keys. So this queue grows, and the trail itself says if even that was not enough.
class AuditWriter {
 public:
  static constexpr size_t kMaxQueuedBytes = size_t{64} << 20;

  explicit AuditWriter(spdlog::sink_ptr sink, size_t max_queued_bytes = kMaxQueuedBytes);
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

  void Run();
  void Write(const Queue& queue);

  spdlog::sink_ptr sink_;
  size_t max_queued_bytes_;
  std::mutex mutex_;
  std::condition_variable wake_;
  Queue queue_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace hotkv
