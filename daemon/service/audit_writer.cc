#include "daemon/service/audit_writer.h"

#include <fmt/format.h>
#include <pthread.h>
#include <spdlog/sinks/sink.h>

#include <utility>

#include "daemon/service/log.h"

namespace hotkv {

AuditWriter::AuditWriter(spdlog::sink_ptr sink, size_t max_queued_bytes)
    : sink_(std::move(sink)), max_queued_bytes_(max_queued_bytes), thread_([this] { Run(); }) {}

AuditWriter::~AuditWriter() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void AuditWriter::Add(std::string text) {
  {
    const std::lock_guard lock(mutex_);
    queue_.bytes += sizeof(Line) + text.size();
    if (queue_.bytes > max_queued_bytes_) {
      ++queue_.lost;
    } else {
      queue_.lines.push_back({spdlog::log_clock::now(), std::move(text)});
    }
  }
  wake_.notify_one();
}

void AuditWriter::Run() {
  pthread_setname_np(pthread_self(), "audit");
  ThrottledLog failures;
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return stopping_ || queue_.bytes > 0; });
    if (queue_.bytes == 0) return;
    const Queue queue = std::exchange(queue_, Queue());
    lock.unlock();
    try {
      Write(queue);
    } catch (const spdlog::spdlog_ex& error) {
      const auto now = std::chrono::steady_clock::now().time_since_epoch();
      failures.Log(Severity::kError,
                   fmt::format("cannot write the audit trail, so changes are missing from it: {}", error.what()),
                   std::chrono::duration_cast<std::chrono::microseconds>(now).count());
    }
  }
}

void AuditWriter::Write(const Queue& queue) {
  for (const auto& [time, text] : queue.lines) sink_->log({time, {}, {}, spdlog::level::info, text});
  if (queue.lost > 0) {
    const std::string text =
        fmt::format("audit: {} changes are missing here: they came faster than they could be written", queue.lost);
    sink_->log({{}, spdlog::level::err, text});
  }
  sink_->flush();
}

}  // namespace hotkv
