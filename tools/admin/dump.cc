// hotkv-admin dump
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "limiter/text.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/format/dump_writer.h"
#include "tools/admin/output_file.h"
#include "tools/admin/store/passes.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv::admin {
namespace {

// In the order of their names.
absl::StatusOr<std::vector<Limiter*>> ChooseLimiters(Registry& registry, const std::vector<std::string>& names) {
  if (names.empty()) return LimitersByName(registry);
  std::vector<Limiter*> chosen;
  for (const std::string& name : std::set(names.begin(), names.end())) {
    if (chosen.emplace_back(registry.Find(name)) != nullptr) continue;
    return absl::NotFoundError("there is no limiter " + Quoted(name) + ": 'hotkv-admin info' lists them");
  }
  return chosen;
}

void DumpKeys(Limiter& limiter, const Operation& operation, DumpWriter& writer) {
  const Now now = operation.now;
  VisitLiveKeys(limiter, operation, [&](std::string_view key, Usage& usage) {
    // A charge keeps its age. Only a wall clock that was set back to about 1970 would put it before the epoch.
    for (Charge& charge : usage.charges) {
      charge.time_ms = std::max<int64_t>(1, now.wall_ms() - std::max<int64_t>(0, now.steady_ms() - charge.time_ms));
    }
    writer.AddKey(limiter.name(), key, usage);
  });
}

void DumpSideRecords(const Limiter& limiter, Now now, DumpWriter& writer) {
  // What is left is rounded up, so that nothing lapses early.
  const auto to_unix_us = [now](int64_t steady_us) {
    return std::min(now.wall_ms() + DivideRoundingUp<int64_t>(steady_us - now.steady_us, 1000), kMaxTimeMs) * 1000;
  };
  VisitLiveSideRecords(limiter, now, [&](std::string_view key, SideRecord record) {
    record.until_us = to_unix_us(record.until_us);
    record.turn_us = record.turn_us > now.steady_us ? to_unix_us(record.turn_us) : 0;
    writer.AddSideRecord(limiter.name(), key, record);
  });
}

absl::Status DumpPass(const Pass& pass, const DumpOptions& options, DumpWriter& writer) {
  const absl::StatusOr<std::vector<Limiter*>> limiters = ChooseLimiters(pass.registry, options.limiters);
  if (!limiters.ok()) return limiters.status();
  if (pass.is_first()) {
    for (Limiter* limiter : *limiters) {
      writer.AddLimiter(options.definitions_only ? LimiterLine{.name = limiter->name(), .policy = limiter->policy()}
                                                 : LineOf(*limiter, pass.operation));
    }
  }
  for (Limiter* limiter : *limiters) {
    for (const auto& [key, own] : limiter->overrides()) writer.AddOverride(limiter->name(), key, own.limit);
    DumpKeys(*limiter, pass.operation, writer);
    DumpSideRecords(*limiter, pass.operation.now, writer);
  }
  return writer.status();
}

void WarnOfOmissions(const Omissions& omissions, int format) {
  const auto warn = [format](const std::string& what) {
    Warn(fmt::format("warning: format {} leaves out {}", format, what));
  };
  std::ranges::for_each(omissions.definitions(), warn);
  std::ranges::for_each(ShowSideCounts(omissions.side_records()), warn);
}

}  // namespace

absl::Status Dump(const CommonOptions& common, const DumpOptions& options) {
  const absl::StatusOr<std::unique_ptr<OutputFile>> output = OutputFile::Open(options.output);
  if (!output.ok()) return output.status();
  const File& file = (*output)->file();
  // In a pipeline the terminal belongs to the last command.
  Progress progress(options.output != "-" || lseek(file.descriptor(), 0, SEEK_CUR) >= 0);
  progress.Show("Opening the store");
  absl::StatusOr<Snapshot> snapshot = Snapshot::Open(common.data_dir);
  if (!snapshot.ok()) return snapshot.status();

  DumpWriter writer(file, snapshot->now().wall_ms(), options.format);
  const PassOptions passes = {snapshot->now(), common.memory_bytes, progress, "Dumping", options.definitions_only};
  absl::Status status = snapshot->Explain(
      ReadInPasses(snapshot->store(), passes, [&](const Pass& pass) { return DumpPass(pass, options, writer); }));
  if (status.ok()) status = writer.Finish();
  if (status.ok()) status = (*output)->Commit();
  if (!status.ok()) return status;
  progress.Finish(fmt::format("Dumped {}", ShowCounts(writer.counts())));
  WarnOfOmissions(writer.omissions(), options.format);
  return absl::OkStatus();
}

}  // namespace hotkv::admin
