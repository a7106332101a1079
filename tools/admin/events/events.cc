// events: follows a daemon's record by its cursor, and prints each event or posts it.
#include <absl/time/clock.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "daemon/http/event_json.h"
#include "limiter/base/duration.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/console.h"
#include "tools/admin/events/webhook.h"
#include "tools/admin/output_file.h"
#include "tools/admin/remote/server_link.h"

namespace hotkv::admin {
namespace {

class EventReader {
 public:
  EventReader(const ServerOptions& server, const EventsOptions& options) : server_(server), options_(options) {
    for (const auto& [word, value] : options.filters) {
      // A length of time stands for the moment that long ago.
      const Duration ago = ParseDuration(value);
      const bool is_relative = word == "SINCE" && ago.fault.empty() && !ago.bare;
      filters_.insert(filters_.end(),
                      {word, is_relative ? std::to_string(absl::ToUnixMillis(absl::Now()) - ago.ms) : value});
    }
  }

  absl::Status Run() {
    if (!options_.post_url.empty()) {
      ASSIGN_OR_RETURN(webhook_, Webhook::Open(options_.post_url, options_.secret_file, options_.timeout_s));
    }
    if (!options_.cursor_file.empty()) RETURN_IF_ERROR(OpenCursorFile());
    for (int64_t left = options_.count; left > 0;) {
      // The cursor is saved after each webhook, so that a crash repeats one at most.
      const int64_t most = webhook_ ? 1 : std::min<int64_t>(left, 1000);
      RETURN_IF_ERROR(Persist(options_.follows ? kMaxInteger : 1, [&] { return ReadPage(most); }));
      if (page_[2].number != 0) Warn("warning: some events were thrown away before they were read");
      for (const ReplyValue& event : page_[3].items) RETURN_IF_ERROR(Deliver(http::EventJson(event)));
      left -= std::ssize(page_[3].items);
      if (page_[0].text != cursor_) RETURN_IF_ERROR(MoveCursor(page_[0].text));
      if (page_[1].number != 0) continue;
      if (!options_.follows) break;
      absl::SleepFor(absl::Milliseconds(500));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status OpenCursorFile() {
    const std::string& path = options_.cursor_file;
    ASSIGN_OR_RETURN(lock_, File::Open(path + ".lock", O_WRONLY | O_CREAT));
    if (flock(lock_->descriptor(), LOCK_EX | LOCK_NB) != 0)
      return absl::UnavailableError(path + " is in use by another hotkv-admin");
    if (!std::filesystem::exists(path)) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(path));
    if (!Trimmed(text).empty()) cursor_ = Trimmed(text);
    return absl::OkStatus();
  }

  absl::Status MoveCursor(const std::string& cursor) {
    cursor_ = cursor;
    if (!lock_) return absl::OkStatus();
    ASSIGN_OR_RETURN(const std::unique_ptr<OutputFile> output, OutputFile::Open(options_.cursor_file));
    RETURN_IF_ERROR(output->file().Write(cursor + "\n"));
    return output->Commit();
  }

  // Aborted if another attempt may help.
  absl::Status ReadPage(int64_t most) {
    // A link that has failed is not used again.
    std::unique_ptr<ServerLink> link = std::move(link_);
    if (!link) {
      ASSIGN_OR_RETURN(link, ServerLink::Open(server_, /*needs_module=*/false));
    }
    const std::string count = std::to_string(most);
    std::vector<std::string_view> words = {"RATELIMIT.EVENTS", cursor_, "COUNT", count};
    words.insert(words.end(), filters_.begin(), filters_.end());
    ASSIGN_OR_RETURN(page_, link->Send(/*slot=*/0, EncodeCommand(words), /*repeatable=*/true));
    link_ = std::move(link);
    if (page_.items.size() >= 4) return absl::OkStatus();
    const std::string says = fmt::format("{} says: {}", link_->ServerOf(0), page_.text);
    return KindOf(page_.text) == ErrorKind::kInvalid ? absl::InvalidArgumentError(says) : absl::AbortedError(says);
  }

  absl::Status Deliver(const http::Json& event) {
    constexpr int64_t kAttemptsWithoutFollow = 4;
    if (!webhook_) return Print(http::BodyOf(event));
    const absl::Time time = absl::FromUnixMillis(event.at("time_ms"));
    const std::string body =
        http::BodyOf({{"type", event.at("type")},
                      {"timestamp", absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", time, absl::UTCTimeZone())},
                      {"data", event}});
    return Persist(options_.follows ? kMaxInteger : kAttemptsWithoutFollow, [&] {
      const absl::Status status = webhook_->Post(event.at("id").get<std::string>(), body);
      least_pause_s_ = status.ok() ? 0 : webhook_->retry_after_s();
      return status;
    });
  }

  // The pauses double from a second to five minutes. The receiver may ask for up to an hour.
  absl::Status Persist(int64_t attempts, absl::FunctionRef<absl::Status()> attempt) {
    for (int64_t pause_s = 1;; pause_s = std::min<int64_t>(2 * pause_s, 300)) {
      absl::Status status = attempt();
      if (!absl::IsAborted(status) || --attempts == 0) return status;
      const int64_t seconds = std::clamp<int64_t>(least_pause_s_, pause_s, 3600);
      Warn(fmt::format("{}. Trying again in {} s.", std::string(status.message()), seconds));
      absl::SleepFor(absl::Seconds(seconds));
    }
  }

  const ServerOptions& server_;
  const EventsOptions& options_;
  std::vector<std::string> filters_;
  std::optional<Webhook> webhook_;
  int64_t least_pause_s_ = 0;
  std::optional<File> lock_;
  std::unique_ptr<ServerLink> link_;
  std::string cursor_ = "0";
  // The next cursor, whether there may be more, whether some were lost, and the events.
  ReplyValue page_;
};

}  // namespace

absl::Status ReadEvents(const ServerOptions& server, const EventsOptions& options) {
  return EventReader(server, options).Run();
}

}  // namespace hotkv::admin
