// hotkv-admin restore --url
#include <absl/time/clock.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "limiter/registry.h"
#include "limiter/text.h"
#include "storage/layout.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_feed.h"
#include "tools/admin/remote/restore_payload.h"
#include "tools/admin/remote/server_link.h"

namespace hotkv::admin {
namespace {

// Holds a whole dump in memory, as it stood at the dump's time. A limiter has to reach the server in one piece.
class LoadedDump final : public DumpSink {
 public:
  explicit LoadedDump(const DumpReader& reader)
      : reader_(reader), manifest_(NewManifest(reader.time_ms() * 1000)), registry_(manifest_.seed) {}

  absl::Status AddLimiter(const LimiterLine& limiter) override {
    AddBareLimiter(limiter, registry_, operation_);
    unused_.Clear();
    return absl::OkStatus();
  }
  absl::Status AddKeyRecord(const KeyPlace& place, const KeyRecord& record) override {
    absl::Status status = LoadKeyRecord(reader_, place, record, *registry_.FindById(place.limiter + 1), operation_);
    unused_.Clear();
    return status;
  }

  const Registry::ById& limiters() const { return registry_.limiters(); }
  Now time() const { return operation_.now; }

 private:
  const DumpReader& reader_;
  Manifest manifest_;
  Registry registry_;
  ChangeLog unused_;
  Operation operation_{manifest_.clock, unused_};
};

absl::Status CheckNameIsFree(ServerLink& link, const std::string& name, bool force) {
  const absl::StatusOr<ServerLink::Answer> answer = link.Send({"RATELIMIT.STATS", name});
  if (!answer.ok()) return answer.status();
  const std::string& error = answer->error;
  const std::string server = answer->from.Show();
  if (error == "ERR limiter not found" || (error.empty() && force)) return absl::OkStatus();
  if (error.empty()) {
    return absl::AlreadyExistsError(
        fmt::format("{} already has limiter {}: --force replaces it", server, Quoted(name)));
  }
  if (error.starts_with("WRONGTYPE")) {
    return absl::AlreadyExistsError(fmt::format("{} has a key {} that is not a limiter", server, Quoted(name)));
  }
  if (error.starts_with("ERR unknown command")) return absl::AbortedError(server + " has not loaded hotkv-module.so");
  return absl::AbortedError(fmt::format("{} says: {}", server, error));
}

absl::Status SendLimiter(ServerLink& link, const Limiter& limiter, Now time, bool force) {
  // The least that proto-max-bulk-len can be.
  constexpr size_t kAlwaysFits = size_t{1} << 20;
  const std::string payload = RestorePayload(limiter, time);
  std::vector<std::string_view> words = {"RESTORE", limiter.name(), "0", payload};
  if (force) words.emplace_back("REPLACE");
  const absl::StatusOr<ServerLink::Answer> answer = link.Send(words);
  if (answer.ok() && answer->error.empty()) return absl::OkStatus();
  std::string cause = answer.ok() ? fmt::format("{} says: {}", answer->from.Show(), answer->error)
                                  : std::string(answer.status().message());
  if (!answer.ok() || answer->error.starts_with("ERR Protocol error")) {
    if (payload.size() > kAlwaysFits) {
      cause += fmt::format(" (it takes {}, which proto-max-bulk-len and client-query-buffer-limit must allow)",
                           ShowBytes(payload.size()));
    }
  } else if (answer->error.starts_with("ERR unknown command")) {
    cause = answer->from.Show() + " has no RESTORE command: for a hotkvd, use --data-dir";
  } else if (answer->error.starts_with("ERR Bad data format")) {
    cause += " (its log has the cause)";
  }
  return absl::AbortedError(fmt::format("cannot restore limiter {}: {}", Quoted(limiter.name()), cause));
}

}  // namespace

absl::Status RestoreToServer(const RestoreOptions& options) {
  absl::StatusOr<ServerUrl> url = ParseServerUrl(options.url);
  if (!url.ok()) return url.status();
  if (const char* password = std::getenv("REDISCLI_AUTH"); password != nullptr && url->password.empty()) {
    url->password = password;
  }
  const absl::StatusOr<File> input =
      options.input == "-" ? File::Duplicate(STDIN_FILENO, "standard input") : File::Open(options.input, O_RDONLY);
  if (!input.ok()) return input.status();
  DumpReader reader(*input, absl::ToUnixMillis(absl::Now()));
  if (absl::Status status = reader.ReadHeader(); !status.ok()) return status;

  std::signal(SIGPIPE, SIG_IGN);  // hiredis uses write().
  ServerLink link(*url);
  // A wrong address or password should not have to wait for a long dump to be read.
  if (const auto answer = link.Send({"PING"}); !answer.ok()) return answer.status();

  Progress progress;
  LoadedDump dump(reader);
  const auto show = [&](const RecordCounts& read) {
    progress.Show("Reading the dump: " + ShowCount(read.keys, "key"));
  };
  const absl::StatusOr<RecordCounts> counts = FeedDump(reader, dump, {.filtered = options.filtered, .progress = show});
  if (!counts.ok()) return counts.status();
  progress.Clear();
  for (const std::string& warning : reader.warnings()) Warn("warning: " + warning);
  for (const auto& [id, limiter] : dump.limiters()) {
    if (absl::Status status = CheckNameIsFree(link, limiter->name(), options.force); !status.ok()) return status;
  }
  size_t sent = 0;
  for (const auto& [id, limiter] : dump.limiters()) {
    progress.Show("Sending limiters", static_cast<double>(sent) / static_cast<double>(counts->limiters));
    if (absl::Status status = SendLimiter(link, *limiter, dump.time(), options.force); !status.ok()) {
      if (sent == 0) return status;
      return absl::AbortedError(fmt::format("{}. The server has the {} before it: run this again with --force",
                                            std::string(status.message()), ShowCount(sent, "limiter")));
    }
    ++sent;
  }
  progress.Clear();
  return Print(fmt::format("Restored {}, as of {}\n", ShowCounts(*counts), ShowTime(reader.time_ms())));
}

}  // namespace hotkv::admin
