#include "daemon/service/audit_writer.h"

#include <gmock/gmock.h>
#include <spdlog/details/null_mutex.h>
#include <spdlog/sinks/base_sink.h>

#include <memory>
#include <semaphore>
#include <string>
#include <vector>

namespace hotkv {
namespace {

// Stalls at the line "stall" until the test lets it go on, and fails at the line "fail".
class ScriptedSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
 public:
  std::vector<std::string> lines;
  std::counting_semaphore<> stalled{0};
  std::counting_semaphore<> may_go_on{0};

 private:
  void sink_it_(const spdlog::details::log_msg& message) override {
    const std::string line(message.payload.data(), message.payload.size());
    if (line != "stall" && line != "fail") return lines.push_back(line);
    stalled.release();
    may_go_on.acquire();
    if (line == "fail") throw spdlog::spdlog_ex("No space left on device");
  }
  void flush_() override {}
};

TEST(AuditWriter, SaysHowManyChangesFoundNoRoomAndThenGoesOn) {
  const auto sink = std::make_shared<ScriptedSink>();
  const std::string line(1000, 'a');
  {
    AuditWriter writer(sink, /*max_queued_bytes=*/2500);
    writer.Add("stall");
    sink->stalled.acquire();
    // The last would fit, but must not stand before the gap.
    for (const std::string& text : {line, std::string("stall"), line, line, line, std::string("short")})
      writer.Add(text);
    sink->may_go_on.release();
    sink->stalled.acquire();
    writer.Add("later");
    sink->may_go_on.release();
  }
  EXPECT_THAT(sink->lines,
              testing::ElementsAre(line, line, testing::StartsWith("audit: 3 changes are missing here"), "later"));
}

TEST(AuditWriter, GoesOnAfterAFailedWrite) {
  const auto sink = std::make_shared<ScriptedSink>();
  {
    AuditWriter writer(sink);
    writer.Add("fail");
    sink->stalled.acquire();
    writer.Add("later");
    sink->may_go_on.release();
  }
  EXPECT_THAT(sink->lines, testing::ElementsAre("later"));
}

}  // namespace
}  // namespace hotkv
