// hotkv-admin dump
#include <absl/time/clock.h>
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_writer.h"
#include "tools/admin/output_file.h"
#include "tools/admin/remote/remote_pages.h"
#include "tools/admin/store/passes.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv::admin {
namespace {

// In the order of their names.
absl::StatusOr<std::vector<Limiter*>> ChooseLimiters(Registry& registry, const std::vector<std::string>& names) {
  if (names.empty()) return LimitersByName(registry);
  std::vector<Limiter*> chosen;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    ASSIGN_OR_RETURN(Limiter * limiter, FindLimiter(registry, name));
    chosen.push_back(limiter);
  }
  return chosen;
}

// Turns what the passes hold into lines.
class Dumper {
 public:
  Dumper(const DumpOptions& options, Now now, DumpWriter& writer) : options_(options), now_(now), writer_(writer) {}

  absl::Status AddPass(const Pass& pass) {
    ASSIGN_OR_RETURN(const std::vector<Limiter*> limiters, ChooseLimiters(pass.registry, options_.limiters));
    if (pass.is_first()) {
      for (Limiter* limiter : limiters) AddLimiter(LineOf(*limiter, pass.operation));
    }
    for (Limiter* limiter : limiters) AddRecords(*limiter, pass.operation);
    return writer_.status();
  }

  // The page counts as read at the dump's time.
  absl::Status AddPage(const RemotePage& page) {
    if (page.is_first) {
      AddLimiter(page.line);
      receipts_.emplace();
    }
    now_.steady_us = page.operation.now.steady_us;
    const int64_t id_seed = page.limiter.definition().id_seed;
    // A limiter that had no seed when its line was written had no holds or receipts then.
    with_ids_ = id_seed == page.line.id_seed;
    if (!with_ids_ && id_seed != 0 && page.line.id_seed != 0) with_mixed_seeds_.insert(page.line.name);
    AddRecords(page.limiter, page.operation);
    return writer_.status();
  }

  void WarnOfChanges() const {
    for (const std::string& name : with_mixed_seeds_) {
      Warn("warning: a partition of limiter " + Quoted(name) +
           " was made anew, and its holds and receipts are left out");
    }
  }

 private:
  void AddLimiter(LimiterLine line) {
    if (options_.definitions_only) line = {.name = line.name, .policy = line.policy};
    writer_.AddLimiter(line);
  }

  void AddRecords(Limiter& limiter, const Operation& operation) {
    AddOverrides(limiter);
    if (!options_.definitions_only) AddKeys(limiter, operation);
    AddSideRecords(limiter, operation);
  }

  void AddOverrides(Limiter& limiter) {
    for (const auto& [key, stored] : limiter.overrides()) {
      if (stored.HasEnded(now_.steady_us)) continue;
      const OverrideRecord own = {.limit = stored.limit, .until_us = UnixTimeIfAhead(stored.until_us)};
      writer_.AddOverride(limiter.name(), key, own);
    }
  }

  void AddKeys(Limiter& limiter, const Operation& operation) {
    VisitLiveKeys(limiter, operation, [&](std::string_view key, Usage& usage) {
      // A charge keeps its age. Only a wall clock that was set back to about 1970 would put it before the epoch.
      for (Charge& charge : usage.charges) {
        charge.time_ms = std::max<int64_t>(1, now_.wall_ms() - std::max<int64_t>(0, now_.steady_ms() - charge.time_ms));
      }
      writer_.AddKey(limiter.name(), key, usage);
    });
  }

  void AddSideRecords(Limiter& limiter, const Operation& operation) {
    VisitLiveSideRecords(limiter, operation, [&](std::string_view key, SideRecord record) {
      if (options_.definitions_only && record.kind != SideRecord::Kind::kAssignment) return;
      const bool is_receipt = record.kind == SideRecord::Kind::kReceipt;
      if (!with_ids_ && (is_receipt || record.kind == SideRecord::Kind::kHold)) return;
      if (is_receipt && receipts_ && !receipts_->emplace(key).second) return;
      record.until_us = UnixTimeIfAhead(record.until_us);
      record.turn_us = UnixTimeIfAhead(record.turn_us);
      if (record.kind == SideRecord::Kind::kBan) record.era = 0;
      writer_.AddSideRecord(limiter.name(), key, record);
    });
  }

  // 0 for a time that has passed. What is left is rounded up to a millisecond, so that nothing ends early.
  int64_t UnixTimeIfAhead(int64_t steady_us) const {
    if (steady_us <= now_.steady_us) return 0;
    return std::min(now_.wall_ms() + DivideRoundingUp<int64_t>(steady_us - now_.steady_us, 1000), kMaxTimeMs) * 1000;
  }

  const DumpOptions& options_;
  Now now_;
  DumpWriter& writer_;
  // The rest is for pages from servers.
  bool with_ids_ = true;
  std::set<std::string> with_mixed_seeds_;
  // Those of the limiter so far. A restore has given its receipts to every partition.
  std::optional<std::set<std::string>> receipts_;
};

// Assignments are stored with the keys. Without plans, a dump of definitions does not depend on those being sound.
absl::StatusOr<bool> NeedsKeys(Store& store, PassOptions passes, const DumpOptions& options) {
  if (!options.definitions_only) return true;
  if (options.without_assignments) return false;
  passes.without_keys = true;
  bool has_plans = false;
  RETURN_IF_ERROR(ReadInPasses(store, passes, [&](const Pass& pass) {
    ASSIGN_OR_RETURN(const std::vector<Limiter*> limiters, ChooseLimiters(pass.registry, options.limiters));
    has_plans = std::ranges::any_of(limiters, [](const Limiter* limiter) { return !limiter->policy().plans.empty(); });
    return absl::OkStatus();
  }));
  return has_plans;
}

absl::Status FinishDump(const Dumper& dumper, DumpWriter& writer, OutputFile& output, Progress& progress) {
  RETURN_IF_ERROR(writer.Finish());
  RETURN_IF_ERROR(output.Commit());
  progress.Finish(fmt::format("Dumped {}", ShowCounts(writer.counts())));
  dumper.WarnOfChanges();
  return absl::OkStatus();
}

absl::Status DumpStore(const CommonOptions& common, const DumpOptions& options, OutputFile& output,
                       Progress& progress) {
  progress.Show("Opening the store");
  ASSIGN_OR_RETURN(Snapshot snapshot, Snapshot::Open(common.data_dir));

  DumpWriter writer(output.file(), snapshot.now().wall_ms());
  Dumper dumper(options, snapshot.now(), writer);
  PassOptions passes = {snapshot.now(), common.memory_bytes, progress, "Dumping"};
  const absl::StatusOr<bool> needs_keys = NeedsKeys(snapshot.store(), passes, options);
  if (!needs_keys.ok()) return snapshot.Explain(needs_keys.status());
  passes.without_keys = !*needs_keys;
  passes.skips_damage = options.skips_damage;
  absl::Status status = snapshot.Explain(
      ReadInPasses(snapshot.store(), passes, [&dumper](const Pass& pass) { return dumper.AddPass(pass); }));
  if (absl::IsDataLoss(status) && options.definitions_only && *needs_keys) {
    Warn("assignments are stored with the keys: --without-assignments still saves the policies and overrides");
  }
  return status.ok() ? FinishDump(dumper, writer, output, progress) : status;
}

absl::Status DumpServers(const ServerOptions& server, const DumpOptions& options, OutputFile& output,
                         Progress& progress) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerLink> link, ServerLink::Open(server, /*needs_module=*/true));
  ASSIGN_OR_RETURN(std::set<std::string> names, link->ListLimiters());
  // A backup of nothing would be found out only when it is needed.
  if (const std::string& foreign = link->foreign_limiter(); names.empty() && !foreign.empty()) {
    return absl::NotFoundError("no limiter fits --prefix and --partitions, but the servers have " + Quoted(foreign));
  }
  const auto is_of_daemons = [](const std::string& name) { return name.starts_with("{hotkv}"); };
  if (std::ranges::any_of(names, is_of_daemons))
    Warn("warning: names keep their {hotkv}, unless you give --prefix '{hotkv}'");
  if (!options.limiters.empty()) names = std::set(options.limiters.begin(), options.limiters.end());

  Now now = {.wall_us = absl::ToUnixMicros(absl::Now())};
  // The periods go by the limiters' own time, which this host's clock need not show.
  const auto take_time = [&now](const RemotePage& page) {
    now.wall_us = page.operation.now.wall_us;
    return absl::CancelledError();
  };
  if (!names.empty()) ReadRemotePages(*link, *names.begin(), take_time).IgnoreError();
  DumpWriter writer(output.file(), now.wall_ms());
  Dumper dumper(options, now, writer);
  for (const std::string& name : names) {
    progress.Show("Dumping", static_cast<double>(writer.counts().limiters) / static_cast<double>(names.size()));
    absl::Status status =
        ReadRemotePages(*link, name, [&dumper](const RemotePage& page) { return dumper.AddPage(page); });
    const bool was_dropped_meanwhile = absl::IsNotFound(status) && options.limiters.empty();
    if (!status.ok() && !was_dropped_meanwhile) return status;
  }
  return FinishDump(dumper, writer, output, progress);
}

}  // namespace

absl::Status Dump(const CommonOptions& common, const DumpOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<OutputFile> output, OutputFile::Open(options.output));
  Progress progress(output->leaves_terminal_free());
  return common.server.url.empty() ? DumpStore(common, options, *output, progress)
                                   : DumpServers(common.server, options, *output, progress);
}

}  // namespace hotkv::admin
