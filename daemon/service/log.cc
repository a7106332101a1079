#include "daemon/service/log.h"

#include <absl/time/time.h>
#include <spdlog/async.h>
#include <spdlog/sinks/rotating_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <array>
#include <memory>
#include <nlohmann/json.hpp>
#include <utility>

namespace hotkv {
namespace {

constexpr const char* kLoggerName = "hotkvd";

class JsonFormatter final : public spdlog::formatter {
 public:
  void format(const spdlog::details::log_msg& line, spdlog::memory_buf_t& out) override {
    const nlohmann::ordered_json object = {
        {"time", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromChrono(line.time), absl::UTCTimeZone())},
        {"level", fmt::to_string(spdlog::level::to_string_view(line.level))},
        {"message", fmt::to_string(line.payload)}};
    const std::string text = object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
    out.append(text.data(), text.data() + text.size());
  }
  std::unique_ptr<formatter> clone() const override { return std::make_unique<JsonFormatter>(); }
};

spdlog::sink_ptr OpenSink(const Settings& settings) {
  if (settings.log_file.empty()) return std::make_shared<spdlog::sinks::stderr_sink_mt>();
  return std::make_shared<spdlog::sinks::rotating_file_sink_mt>(
      settings.log_file, static_cast<size_t>(settings.log_max_size), static_cast<size_t>(settings.log_max_files));
}

}  // namespace

void Log(Severity severity, std::string_view message) {
  using namespace spdlog::level;
  constexpr std::array kLevels = {debug, info, warn, err};
  if (const auto logger = spdlog::get(kLoggerName))
    logger->log(kLevels.at(static_cast<size_t>(severity)), "{}", message);
}

absl::Status StartLog(const Settings& settings) try {
  constexpr size_t kQueuedLines = 1024;
  spdlog::init_thread_pool(kQueuedLines, 1);
  const auto logger = std::make_shared<spdlog::async_logger>(kLoggerName, OpenSink(settings), spdlog::thread_pool(),
                                                             spdlog::async_overflow_policy::overrun_oldest);
  if (settings.log_format == "json") {
    logger->set_formatter(std::make_unique<JsonFormatter>());
  } else {
    logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  }
  logger->flush_on(spdlog::level::debug);
  spdlog::register_logger(logger);
  SetLogLevel(settings);
  return absl::OkStatus();
} catch (const spdlog::spdlog_ex& error) {
  return absl::UnavailableError(std::string("log.file: ") + error.what());
}

void SetLogLevel(const Settings& settings) { spdlog::set_level(spdlog::level::from_str(settings.log_level)); }

void StopLog() { spdlog::shutdown(); }

void ThrottledLog::Log(Severity severity, std::string message, int64_t now_us) {
  constexpr int64_t kQuietUs = 60'000'000;
  if (logged_us_ && now_us - *logged_us_ < kQuietUs) {
    ++skipped_;
    hotkv::Log(Severity::kDebug, message);
    return;
  }
  if (skipped_ > 0) message += fmt::format(" ({} more like this were not logged)", std::exchange(skipped_, 0));
  logged_us_ = now_us;
  hotkv::Log(severity, message);
}

}  // namespace hotkv
