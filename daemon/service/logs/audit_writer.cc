#include "daemon/service/logs/audit_writer.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pthread.h>
#include <spdlog/sinks/sink.h>

#include <utility>

#include "storage/file.h"

namespace hotkv {
namespace {

absl::Status TryToWrite(spdlog::sinks::sink& sink, const spdlog::details::log_msg& line) try {
  sink.log(line);
  return absl::OkStatus();
} catch (const spdlog::spdlog_ex& error) {
  return absl::UnavailableError(error.what());
}

}  // namespace

AuditWriter::AuditWriter(Outputs outputs, size_t max_queued_bytes)
    : outputs_(std::move(outputs)), max_queued_bytes_(max_queued_bytes), thread_([this] { Run(); }) {}

AuditWriter::~AuditWriter() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void AuditWriter::Add(std::string text) {
  {
    const MutexLock lock(mutex_);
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
  std::error_code ignored;
  has_gap_file_ = std::filesystem::exists(outputs_.gap_file, ignored);
  if (has_gap_file_) gap_ = Gap{.is_inherited = true};
  for (bool is_last = false; !is_last;) {
    MutexLock lock(mutex_);
    const auto has_work = [this]() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) { return stopping_ || queue_.bytes > 0; };
    if (gap_) {
      wake_.wait_for(lock, std::chrono::seconds(1), has_work);
    } else {
      wake_.wait(lock, has_work);
    }
    const Queue queue = std::exchange(queue_, Queue());
    is_last = stopping_;
    lock.unlock();
    Write(queue);
  }
}

void AuditWriter::Write(const Queue& queue) {
  // The process may end before so many are written.
  constexpr size_t kManyLines = 1000;
  if (queue.lines.size() > kManyLines) KeepGapFile(true);
  if (gap_) MarkGap(*gap_);
  for (const auto& [time, text] : queue.lines) Write({time, {}, {}, spdlog::level::info, text}, 1);
  if (queue.lost > 0) {
    const std::string text =
        fmt::format("audit: {} changes are missing here: they came faster than they could be written", queue.lost);
    Write({{}, spdlog::level::err, text}, queue.lost);
  }
  KeepGapFile(gap_.has_value());
}

void AuditWriter::MarkGap(Gap gap) {
  const std::string text = fmt::format(
      "audit: {} missing here, and the line above may be cut short: this file could not be written. See the log or "
      "standard error",
      gap.is_inherited ? "changes may be" : fmt::format("{} changes are", gap.changes));
  if (WriteToTrail({{}, spdlog::level::err, text})) gap_.reset();
}

void AuditWriter::Write(const spdlog::details::log_msg& line, uint64_t changes) {
  if (!gap_ && WriteToTrail(line)) return;
  if (!gap_) gap_ = Gap{};
  gap_->changes += changes;
  KeepGapFile(true);
  for (const spdlog::sink_ptr& fallback : outputs_.fallbacks) {
    if (TryToWrite(*fallback, line).ok()) return;
  }
}

bool AuditWriter::WriteToTrail(const spdlog::details::log_msg& line) {
  const absl::Status status = TryToWrite(*outputs_.trail, line);
  if (status.ok()) return true;
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  failures_.Log(Severity::kError,
                "cannot write the audit file, so changes are noted in the log: " + std::string(status.message()),
                std::chrono::duration_cast<std::chrono::microseconds>(now).count());
  return false;
}

void AuditWriter::KeepGapFile(bool wanted) {
  if (std::exchange(has_gap_file_, wanted) == wanted) return;
  if (wanted) return File::Open(outputs_.gap_file, O_WRONLY | O_CREAT).IgnoreError();
  std::error_code ignored;
  std::filesystem::remove(outputs_.gap_file, ignored);
}

}  // namespace hotkv
