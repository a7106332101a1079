// hotkv-admin restore --url
#include <absl/time/clock.h>
#include <fmt/format.h>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/registry.h"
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
  LoadedDump(const DumpReader& reader, const Partitions& partitions)
      : reader_(reader),
        partitions_(partitions),
        manifest_(RestoredManifest(reader.time_ms())),
        registry_(manifest_.seed) {}

  absl::Status AddLimiter(const LimiterLine& limiter) override {
    LimiterLine part = limiter;
    for (size_t partition = 0; partition < partitions_.count(); ++partition) {
      part.name = partitions_.NameIn(partition, limiter.name);
      AddBareLimiter(part, registry_, operation_);
      part.totals.reset();
    }
    unused_.Clear();
    return absl::OkStatus();
  }
  absl::Status AddKeyRecord(const KeyPlace& place, const KeyRecord& record) override {
    // A receipt does not tell its key, so every partition gets it.
    const auto* side = std::get_if<SideRecord>(&record);
    const bool for_all = side != nullptr && side->kind == SideRecord::Kind::kReceipt;
    const size_t first = for_all ? 0 : partitions_.OfKey(place.key);
    absl::Status status;
    for (size_t partition = first; status.ok() && partition < (for_all ? partitions_.count() : first + 1);
         ++partition) {
      Limiter& limiter = *registry_.FindById((place.limiter * partitions_.count()) + partition + 1);
      status = LoadKeyRecord(reader_, place, record, limiter, operation_);
    }
    unused_.Clear();
    return status;
  }

  const Registry::ById& limiters() const { return registry_.limiters(); }
  Now time() const { return operation_.now; }

 private:
  const DumpReader& reader_;
  const Partitions& partitions_;
  Manifest manifest_;
  Registry registry_;
  ChangeLog unused_;
  Operation operation_{manifest_.clock, unused_};
};

absl::Status CheckNameIsFree(ServerLink& link, const std::string& name, bool force) {
  ASSIGN_OR_RETURN(const ReplyValue answer,
                   link.Send(SlotOf(name), EncodeCommand({"RATELIMIT.STATS", name}), /*repeatable=*/true));
  const std::string& error = answer.text;
  const std::string server = link.ServerOf(SlotOf(name));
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
  const absl::StatusOr<ReplyValue> answer =
      link.Send(SlotOf(limiter.name()), EncodeCommand(words), /*repeatable=*/false);
  if (answer.ok() && !answer->is_error()) return absl::OkStatus();
  const std::string server = link.ServerOf(SlotOf(limiter.name()));
  std::string cause =
      answer.ok() ? fmt::format("{} says: {}", server, answer->text) : std::string(answer.status().message());
  if (!answer.ok() || answer->text.starts_with("ERR Protocol error")) {
    if (payload.size() > kAlwaysFits) {
      cause += fmt::format(" (it takes {}, which proto-max-bulk-len and client-query-buffer-limit must allow)",
                           ShowBytes(payload.size()));
    }
  } else if (answer->text.starts_with("ERR unknown command")) {
    cause = server + " has no RESTORE command: for a hotkvd, use --data-dir";
  } else if (answer->text.starts_with("ERR Bad data format")) {
    cause += " (its log has the cause)";
  }
  return absl::AbortedError(fmt::format("cannot restore limiter {}: {}", Quoted(limiter.name()), cause));
}

}  // namespace

absl::Status RestoreToServer(const ServerOptions& server, const RestoreOptions& options) {
  ASSIGN_OR_RETURN(const File input, OpenInput(options.input));
  DumpReader reader(input, absl::ToUnixMillis(absl::Now()));
  RETURN_IF_ERROR(reader.ReadHeader());

  // A wrong address or password should not have to wait for a long dump to be read.
  const bool is_for_daemons = !server.prefix.empty() || server.partitions > 1;
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerLink> opened, ServerLink::Open(server, /*needs_module=*/is_for_daemons));
  ServerLink& link = *opened;
  if (is_for_daemons) RETURN_IF_ERROR(link.ListLimiters().status());

  Progress progress;
  LoadedDump dump(reader, link.partitions());
  const auto show = [&](const RecordCounts& read) {
    progress.Show("Reading the dump: " + ShowCount(read.keys, "key"));
  };
  ASSIGN_OR_RETURN(const RecordCounts counts, FeedDump(reader, dump, {.filtered = options.filtered, .progress = show}));
  progress.Clear();
  for (const std::string& warning : reader.warnings()) Warn("warning: " + warning);
  for (const auto& [id, limiter] : dump.limiters()) {
    RETURN_IF_ERROR(CheckNameIsFree(link, limiter->name(), options.force));
  }
  size_t sent = 0;
  for (const auto& [id, limiter] : dump.limiters()) {
    progress.Show("Sending limiters", static_cast<double>(sent) / static_cast<double>(dump.limiters().size()));
    if (absl::Status status = SendLimiter(link, *limiter, dump.time(), options.force); !status.ok()) {
      if (sent == 0) return status;
      return absl::AbortedError(fmt::format("{}. The server has the {} before it: run this again with --force",
                                            std::string(status.message()), ShowCount(sent, "limiter")));
    }
    ++sent;
  }
  progress.Clear();
  return Print(fmt::format("Restored {}, as of {}\n", ShowCounts(counts), ShowTime(reader.time_ms())));
}

}  // namespace hotkv::admin
