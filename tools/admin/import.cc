// hotkv-admin import
#include <fmt/format.h>

#include <deque>

#include "daemon/commands/loading/gate_keys.h"
#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/loading/customer_table.h"
#include "tools/admin/loading/load_target.h"
#include "tools/admin/remote/remote_pages.h"
#include "tools/admin/store/passes.h"

namespace hotkv::admin {
namespace {

// A cluster's servers know no gates.
absl::StatusOr<std::vector<DeclaredGate>> AskForGates(ServerLink& link, const std::string& name) {
  if (!link.is_daemon()) return std::vector<DeclaredGate>();
  ASSIGN_OR_RETURN(const ReplyValue reply,
                   link.Send(/*slot=*/0, EncodeCommand({"CONFIG", "KEYS", name}), /*repeatable=*/true));
  if (reply.is_error()) return absl::AbortedError(link.ServerOf(0) + " says: " + reply.text);
  return Unpack<std::vector<DeclaredGate>>(reply.text).value_or(std::vector<DeclaredGate>());
}

// A table with the secrets themselves would change nobody's limit there, and would put them in the store.
absl::StatusOr<bool> HasOnlyDigests(const RemoteLimiter& remote) {
  size_t keys = 0;
  size_t digests = 0;
  const absl::Status read = remote.ReadPages(*remote.parts().front(), [&](LoadedPage& page, double /*done*/) {
    VisitKeysWithUsage(*page.limiter, [&](const Key& key) {
      ++keys;
      digests += IsDigestKey(key.bytes) ? 1 : 0;
    });
    return absl::CancelledError();
  });
  return absl::IsCancelled(read) ? absl::StatusOr<bool>(keys > 0 && digests == keys) : read;
}

// A slice goes to all the limiters before the next, so that a customer's limits change at nearly the same time.
absl::Status SendRows(const CustomerTable& table, const std::vector<std::string>& names, size_t partition_count,
                      LoadTarget& target) {
  const Partitions partitions("", partition_count);
  std::deque<Slicer> slicers;
  for (size_t partition = 0; partition < partitions.count(); ++partition) {
    slicers.emplace_back([&, partition](std::string_view slice) {
      for (const std::string& name : names)
        RETURN_IF_ERROR(target.Load(name, partition, {LoadStep::kImport}, slice).status());
      return absl::OkStatus();
    });
  }
  Progress progress;
  ByteReader in(table.rows.view());
  for (uint64_t row = 0; row < table.count; ++row) {
    if (row % kMaxSliceKeys == 0)
      progress.Show("Importing", static_cast<double>(row) / static_cast<double>(table.count));
    const std::string_view key = in.Sized();
    Slicer& slicer = slicers[partitions.OfKey(key)];
    slicer.Add(key, in.Sized());
    RETURN_IF_ERROR(slicer.status());
  }
  for (Slicer& slicer : slicers) RETURN_IF_ERROR(slicer.Flush());
  return absl::OkStatus();
}

}  // namespace

absl::Status Import(const CommonOptions& common, const ImportOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerLink> link, ServerLink::Open(common));
  std::vector<RemoteLimiter> remotes;
  std::vector<ImportTarget> targets;
  std::string more_names;
  for (const std::string& name : options.limiters) {
    ASSIGN_OR_RETURN(RemoteLimiter remote, RemoteLimiter::Open(*link, name, IdSeed::kLeftOut));
    ASSIGN_OR_RETURN(std::vector<DeclaredGate> gates, AskForGates(*link, name));
    if (!targets.empty()) more_names += "," + name;
    targets.push_back({remotes.emplace_back(std::move(remote)).parts().front()->limiter.get(), std::move(gates)});
  }
  const std::string path = options.input == "-" ? "/dev/stdin" : options.input;
  ASSIGN_OR_RETURN(const CustomerTable table, ReadCustomerTable(path, targets, options.hashes_keys));
  for (size_t i = 0; i < remotes.size() && !options.hashes_keys && table.plain_keys > 0; ++i) {
    if (!targets[i].gates.empty()) continue;
    ASSIGN_OR_RETURN(const bool is_hashed, HasOnlyDigests(remotes[i]));
    if (is_hashed) {
      return absl::FailedPreconditionError(
          fmt::format("the keys of limiter {} are hashed, and the table's are not: give --hash-keys, or --no-hash-keys "
                      "if that is meant",
                      Quoted(options.limiters[i])));
    }
  }

  const std::string counts =
      fmt::format("{} with {}, {} and {}", ShowCount(table.count, "key"), ShowCount(table.plans, "plan"),
                  ShowCount(table.limits, "limit"), ShowCount(table.anchors, "anchor"));
  LiveTarget target(*link);
  // It comes first, so that an import which breaks off is in the audit trail too.
  const LoadMessage audit = {LoadStep::kImport, counts + ", from " + options.input, more_names};
  RETURN_IF_ERROR(target.Load(options.limiters.front(), 0, audit).status());
  const absl::Status sent = SendRows(table, options.limiters, remotes.front().partitions(), target);
  if (!sent.ok())
    return absl::AbortedError(std::string(sent.message()) + ". Some rows may be in: it is safe to run this again");
  const std::string rewritten =
      table.gate_keys > 0 ? "Wrote " + ShowCount(table.gate_keys, "key") + " as the gates do\n" : "";
  return Print(fmt::format("Imported {} into {}\n{}", counts, ShowLimiters(options.limiters), rewritten));
}

}  // namespace hotkv::admin
