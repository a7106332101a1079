// hotkv-admin dump
#include <absl/time/clock.h>
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/dumper.h"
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

absl::Status DumpPass(const Pass& pass, const DumpOptions& options, Dumper& dumper) {
  ASSIGN_OR_RETURN(const std::vector<Limiter*> limiters, ChooseLimiters(pass.registry, options.limiters));
  if (pass.is_first()) {
    for (Limiter* limiter : limiters) dumper.AddLimiter(LineOf(*limiter, pass.operation));
  }
  for (Limiter* limiter : limiters) dumper.AddRecords(*limiter, pass.operation);
  return dumper.status();
}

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
  Dumper dumper(snapshot.now(), options.definitions_only, writer);
  PassOptions passes = {snapshot.now(), common.memory_bytes, progress, "Dumping"};
  const absl::StatusOr<bool> needs_keys = NeedsKeys(snapshot.store(), passes, options);
  if (!needs_keys.ok()) return snapshot.Explain(needs_keys.status());
  passes.without_keys = !*needs_keys;
  passes.skips_damage = options.skips_damage;
  absl::Status status = snapshot.Explain(
      ReadInPasses(snapshot.store(), passes, [&](const Pass& pass) { return DumpPass(pass, options, dumper); }));
  if (absl::IsDataLoss(status) && options.definitions_only && *needs_keys) {
    Warn("assignments are stored with the keys: --without-assignments still saves the policies and overrides");
  }
  return status.ok() ? FinishDump(dumper, writer, output, progress) : status;
}

absl::Status DumpServers(const CommonOptions& common, const DumpOptions& options, OutputFile& output,
                         Progress& progress) {
  ASSIGN_OR_RETURN(const std::unique_ptr<ServerLink> link, ServerLink::Open(common));
  ASSIGN_OR_RETURN(std::set<std::string> names, link->ListLimiters());
  // A backup of nothing would be found out only when it is needed.
  if (const std::string& foreign = link->foreign_limiter(); names.empty() && !foreign.empty()) {
    return absl::NotFoundError("no limiter fits --prefix and --partitions, but the servers have " + Quoted(foreign));
  }
  const auto is_of_daemons = [](const std::string& name) { return name.starts_with("{hotkv}"); };
  if (!link->is_daemon() && std::ranges::any_of(names, is_of_daemons))
    Warn("warning: names keep their {hotkv}, unless you give --prefix '{hotkv}'");
  if (!options.limiters.empty()) names = std::set(options.limiters.begin(), options.limiters.end());

  // The periods go by the limiters' own time, which this host's clock need not show.
  int64_t time_ms = absl::ToUnixMillis(absl::Now());
  if (!names.empty()) time_ms = ReadLiveTime(*link, *names.begin()).value_or(time_ms);
  DumpWriter writer(output.file(), time_ms);
  Dumper dumper({.wall_us = time_ms * 1000}, options.definitions_only, writer);
  const IdSeed seed = options.definitions_only ? IdSeed::kLeftOut : IdSeed::kIncluded;
  for (const std::string& name : names) {
    const uint64_t before = writer.counts().limiters;
    absl::Status status = ReadRemotePages(*link, name, seed, [&](const RemotePage& page) {
      progress.Show("Dumping", (static_cast<double>(before) + page.done) / static_cast<double>(names.size()));
      return dumper.AddPage(page);
    });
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
                                   : DumpServers(common, options, *output, progress);
}

}  // namespace hotkv::admin
