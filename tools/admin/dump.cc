// hotkv-admin dump
#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <set>

#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/downgrade.h"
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
    const absl::StatusOr<Limiter*> limiter = FindLimiter(registry, name);
    if (!limiter.ok()) return limiter.status();
    chosen.push_back(*limiter);
  }
  return chosen;
}

// Turns what the passes hold into lines.
class Dumper {
 public:
  Dumper(const DumpOptions& options, Now now, DumpWriter& writer) : options_(options), now_(now), writer_(writer) {
    if (options.format == 1) downgrade_.emplace(writer, now);
  }

  absl::Status AddPass(const Pass& pass) {
    const absl::StatusOr<std::vector<Limiter*>> limiters = ChooseLimiters(pass.registry, options_.limiters);
    if (!limiters.ok()) return limiters.status();
    if (pass.is_first()) {
      for (Limiter* limiter : *limiters) AddLimiter(*limiter, pass.operation);
    }
    for (Limiter* limiter : *limiters) {
      AddOverrides(*limiter);
      if (!options_.definitions_only) AddKeys(*limiter, pass.operation);
      AddSideRecords(*limiter, pass.operation);
    }
    return writer_.status();
  }

  void WarnOfChanges() const {
    if (!downgrade_) return;
    for (const std::string& warning : downgrade_->Warnings()) Warn("warning: format 1 " + warning);
  }

 private:
  void AddLimiter(Limiter& limiter, const Operation& operation) {
    const LimiterLine line = options_.definitions_only ? LimiterLine{.name = limiter.name(), .policy = limiter.policy()}
                                                       : LineOf(limiter, operation);
    downgrade_ ? downgrade_->AddLimiter(line) : writer_.AddLimiter(line);
  }

  void AddOverrides(Limiter& limiter) {
    for (const auto& [key, stored] : limiter.overrides()) {
      if (stored.HasEnded(now_.steady_us)) continue;
      const OverrideRecord own = {.limit = stored.limit, .until_us = UnixTimeIfAhead(stored.until_us)};
      downgrade_ ? downgrade_->AddOverride(limiter, key, own) : writer_.AddOverride(limiter.name(), key, own);
    }
  }

  void AddKeys(Limiter& limiter, const Operation& operation) {
    VisitLiveKeys(limiter, operation, [&](std::string_view key, Usage& usage) {
      // A charge keeps its age. Only a wall clock that was set back to about 1970 would put it before the epoch.
      for (Charge& charge : usage.charges) {
        charge.time_ms = std::max<int64_t>(1, now_.wall_ms() - std::max<int64_t>(0, now_.steady_ms() - charge.time_ms));
      }
      downgrade_ ? downgrade_->AddKey(limiter, key, usage) : writer_.AddKey(limiter.name(), key, usage);
    });
  }

  void AddSideRecords(Limiter& limiter, const Operation& operation) {
    VisitLiveSideRecords(limiter, operation, [&](std::string_view key, SideRecord record) {
      if (options_.definitions_only && record.kind != SideRecord::Kind::kAssignment) return;
      record.until_us = UnixTimeIfAhead(record.until_us);
      record.turn_us = UnixTimeIfAhead(record.turn_us);
      const bool is_closed_usage = record.kind == SideRecord::Kind::kClosedUsage;
      record.era = is_closed_usage ? static_cast<int64_t>(limiter.kept_periods().current) - record.era : 0;
      downgrade_ ? downgrade_->AddSideRecord(limiter, key, record) : writer_.AddSideRecord(limiter.name(), key, record);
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
  std::optional<Downgrade> downgrade_;
};

// Assignments are stored with the keys. Without plans, a dump of definitions does not depend on those being sound.
absl::StatusOr<bool> NeedsKeys(Store& store, PassOptions passes, const DumpOptions& options) {
  if (!options.definitions_only) return true;
  if (options.without_assignments) return false;
  passes.without_keys = true;
  bool has_plans = false;
  absl::Status status = ReadInPasses(store, passes, [&](const Pass& pass) {
    const absl::StatusOr<std::vector<Limiter*>> limiters = ChooseLimiters(pass.registry, options.limiters);
    if (!limiters.ok()) return limiters.status();
    has_plans = std::ranges::any_of(*limiters, [](const Limiter* limiter) { return !limiter->policy().plans.empty(); });
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return has_plans;
}

}  // namespace

absl::Status Dump(const CommonOptions& common, const DumpOptions& options) {
  const absl::StatusOr<std::unique_ptr<OutputFile>> output = OutputFile::Open(options.output);
  if (!output.ok()) return output.status();
  const File& file = (*output)->file();
  Progress progress((*output)->leaves_terminal_free());
  progress.Show("Opening the store");
  absl::StatusOr<Snapshot> snapshot = Snapshot::Open(common.data_dir);
  if (!snapshot.ok()) return snapshot.status();

  DumpWriter writer(file, snapshot->now().wall_ms(), options.format);
  Dumper dumper(options, snapshot->now(), writer);
  PassOptions passes = {snapshot->now(), common.memory_bytes, progress, "Dumping"};
  const absl::StatusOr<bool> needs_keys = NeedsKeys(snapshot->store(), passes, options);
  if (!needs_keys.ok()) return snapshot->Explain(needs_keys.status());
  passes.without_keys = !*needs_keys;
  absl::Status status = snapshot->Explain(
      ReadInPasses(snapshot->store(), passes, [&dumper](const Pass& pass) { return dumper.AddPass(pass); }));
  if (absl::IsDataLoss(status) && options.definitions_only && *needs_keys) {
    Warn("assignments are stored with the keys: --without-assignments still saves the policies and overrides");
  }
  if (status.ok()) status = writer.Finish();
  if (status.ok()) status = (*output)->Commit();
  if (!status.ok()) return status;
  progress.Finish(fmt::format("Dumped {}", ShowCounts(writer.counts())));
  dumper.WarnOfChanges();
  return absl::OkStatus();
}

}  // namespace hotkv::admin
