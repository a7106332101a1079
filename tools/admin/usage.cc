// hotkv-admin usage
#include <absl/time/time.h>
#include <fmt/format.h>

#include <iterator>
#include <ranges>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/periods/key_periods.h"
#include "limiter/reports/key_search.h"
#include "limiter/requests/account.h"
#include "limiter/time/moment.h"
#include "tools/admin/commands.h"
#include "tools/admin/console.h"
#include "tools/admin/csv.h"
#include "tools/admin/format/json.h"
#include "tools/admin/output_file.h"
#include "tools/admin/remote/remote_pages.h"
#include "tools/admin/store/passes.h"
#include "tools/admin/store/snapshot.h"

namespace hotkv::admin {
namespace {

absl::Status CheckPeriodIsKept(const Limiter& limiter, int64_t periods_ago, std::string_view what) {
  const Policy& policy = limiter.policy();
  const int64_t keep = policy.keep.value_or(0);
  if (periods_ago <= keep) return absl::OkStatus();
  const std::string cause = FactsOf(policy.algorithm).has_periods
                                ? fmt::format("has KEEP {}", keep)
                                : fmt::format("is a {}, and only a fixed_window has periods", NameOf(policy.algorithm));
  return absl::NotFoundError(fmt::format("{} is not kept: limiter {} {}", what, Quoted(limiter.name()), cause));
}

// As RFC 3339 writes it, such as 2026-03-01T00:00:00+01:00.
std::string ShowLocalTime(int64_t unix_ms, absl::TimeZone zone) {
  return absl::FormatTime(absl::RFC3339_full, absl::FromUnixMillis(unix_ms), zone);
}

class UsageReport {
 public:
  UsageReport(const UsageOptions& options, const File& file) : options_(options), file_(file) {}

  absl::Status AddKeys(Limiter& limiter, const Operation& operation, bool is_first) {
    if (is_first) RETURN_IF_ERROR(Begin(limiter, operation));
    // The next run would start at --to, and nobody would bill the periods that end meanwhile. Each partition has its
    // own server's clock.
    if (const int64_t now_ms = operation.now.wall_ms(); !options_.to.empty() && to_ms_ > now_ms) {
      return absl::InvalidArgumentError("--to lies ahead of the limiter's time, which is " +
                                        ShowLocalTime(now_ms, zone_));
    }
    if (is_first && is_csv()) RETURN_IF_ERROR(file_.Write("key,plan,limit,used,period_start,period_end,paid,unpaid\n"));
    if (from_ms_ != 0) WarnIfOwnPeriodsAreGone(limiter, operation);
    text_.clear();
    absl::Status status;
    VisitKeysWithUsage(limiter, [&](const Key& key) {
      AddKey(limiter, key, operation);
      constexpr size_t kBlockBytes = size_t{256} << 10;
      if (text_.size() >= kBlockBytes) status.Update(file_.Write(std::exchange(text_, {})));
    });
    return status.ok() ? file_.Write(text_) : status;
  }

  std::string Summary() const { return "Listed " + ShowCount(row_count_, goes_by_dates() ? "period" : "key"); }

 private:
  bool is_csv() const { return options_.format == "csv"; }
  bool goes_by_dates() const { return !options_.from.empty() || !options_.to.empty(); }

  absl::Status Begin(Limiter& limiter, const Operation& operation) {
    RETURN_IF_ERROR(goes_by_dates() ? CheckPeriodIsKept(limiter, 1, "a period that has ended")
                                    : CheckPeriodIsKept(limiter, options_.periods_ago,
                                                        fmt::format("--period {}", options_.periods_ago)));
    const Policy& policy = limiter.policy();
    if (const auto warning = LostZoneWarning(limiter.name(), policy)) Warn(*warning);
    // A zone that this host lacks gives way to UTC.
    if (IsKnownTimeZone(policy.time_zone)) zone_ = ZoneOf(policy, {});
    if (!goes_by_dates()) return absl::OkStatus();
    return ReadDates(policy, *limiter.PeriodsAt(operation), operation.now.wall_ms());
  }

  absl::Status ReadDates(const Policy& policy, const Periods& periods, int64_t now_ms) {
    const absl::TimeZone zone = ZoneOf(policy, periods.current().span);
    from_ms_ = options_.from.empty() ? 0 : ParseMoment(options_.from).In(zone);
    to_ms_ = options_.to.empty() ? now_ms : ParseMoment(options_.to).In(zone);
    if (from_ms_ > to_ms_) return absl::InvalidArgumentError("--from lies after " + ShowLocalTime(to_ms_, zone_));
    WarnIfGone(policy, periods.SpanOf(policy, policy.keep.value()).start_ms);
    return absl::OkStatus();
  }

  // `kept_from_ms` is the start of the oldest period that is kept, and so the end of one that is not.
  void WarnIfGone(const Policy& policy, int64_t kept_from_ms) {
    if (from_ms_ == 0 || kept_from_ms <= from_ms_ || std::exchange(has_warned_, true)) return;
    Warn(fmt::format("warning: --from lies further back than KEEP {} reaches: a period that ended at {} is gone",
                     policy.keep.value(), ShowLocalTime(kept_from_ms, zone_)));
  }

  // KEEP counts each key's own periods. A key may have lost its only one with usage.
  void WarnIfOwnPeriodsAreGone(Limiter& limiter, const Operation& operation) {
    const Policy& policy = limiter.policy();
    const auto look_at = [&](std::string_view key, const SideRecord& record) {
      if (record.kind != SideRecord::Kind::kAnchor) return;
      const std::optional<Span> oldest = KeyPeriods(limiter, limiter.Hash(key), operation).At(policy.keep.value()).span;
      if (oldest) return WarnIfGone(policy, oldest->start_ms);
      const Turns turns(policy, Schedule::Of(record).anchor_ms, record.span);
      WarnIfGone(policy, turns.At(turns.Before(operation.now.wall_ms()) - policy.keep.value()));
    };
    uint64_t hash = 0;
    do {
      limiter.VisitSideRecords(hash, look_at);
      hash = limiter.PageEnd(hash) + 1;
    } while (hash != 0 && !has_warned_);
  }

  void AddKey(Limiter& limiter, const Key& key, const Operation& operation) {
    if (options_.periods_ago == 0 && !goes_by_dates()) {
      PeriodUsage usage = limiter.facts().has_periods ? KeyPeriods(limiter, key, operation).UsageAt(0) : PeriodUsage();
      Account account(limiter, key, operation);
      return AddRow(key, {usage.span, account.Used(), account.limit(), limiter.PlanOf(key), usage.paid, usage.unpaid});
    }
    KeyPeriods periods(limiter, key, operation);
    if (!goes_by_dates()) return AddRow(key, periods.UsageAt(options_.periods_ago));
    const std::vector<int64_t> ages = periods.AgesWithUsage(limiter.policy().keep.value_or(0));
    for (const int64_t ago : std::views::reverse(ages)) {
      const PeriodUsage usage = periods.UsageAt(ago);
      if (const int64_t end_ms = usage.span.value().end_ms; end_ms > from_ms_ && end_ms <= to_ms_) AddRow(key, usage);
    }
  }

  void AddRow(const Key& key, const PeriodUsage& row) {
    if (row.used == 0 || !ReachesPercent(row.used, row.limit, options_.least_percent)) return;
    ++row_count_;
    // Most rows have the dates of the one before.
    if (std::exchange(span_, row.span) != row.span) {
      start_ = row.span ? ShowLocalTime(row.span->start_ms, zone_) : "";
      end_ = row.span ? ShowLocalTime(row.span->end_ms, zone_) : "";
    }
    if (is_csv()) {
      fmt::format_to(std::back_inserter(text_), "{},{},{},{},{},{},{},{}\n", CsvText(key.bytes),
                     row.plan.empty() ? "" : CsvText(row.plan), row.limit, row.used, start_, end_, row.paid,
                     row.unpaid);
      return;
    }
    JsonWriter json(text_);
    const auto text_or_null = [&json](std::string_view name, std::string_view value) {
      value.empty() ? json.Literal(name, "null") : json.Bytes(name, value);
    };
    json.BeginObject().Bytes("key", key.bytes);
    text_or_null("plan", row.plan);
    json.Integer("limit", row.limit).Integer("used", row.used);
    text_or_null("period_start", start_);
    text_or_null("period_end", end_);
    json.Integer("paid", row.paid).Integer("unpaid", row.unpaid).EndObject().EndLine();
  }

  const UsageOptions& options_;
  const File& file_;
  absl::TimeZone zone_ = absl::UTCTimeZone();
  int64_t from_ms_ = 0;
  int64_t to_ms_ = 0;
  bool has_warned_ = false;
  // The dates of the last row, and how they are shown.
  std::optional<Span> span_;
  std::string start_;
  std::string end_;
  std::string text_;
  uint64_t row_count_ = 0;
};

absl::Status ReportFromStore(const CommonOptions& common, const std::string& name, UsageReport& report,
                             Progress& progress) {
  progress.Show("Opening the store");
  absl::StatusOr<Snapshot> snapshot = Snapshot::Open(common.data_dir);
  if (!snapshot.ok()) return snapshot.status();
  const PassOptions passes = {snapshot->now(), common.memory_bytes, progress, "Reading keys"};
  return snapshot->Explain(ReadInPasses(snapshot->store(), passes, [&](const Pass& pass) {
    const absl::StatusOr<Limiter*> limiter = FindLimiter(pass.registry, name);
    return limiter.ok() ? report.AddKeys(**limiter, pass.operation, pass.is_first()) : limiter.status();
  }));
}

absl::Status ReportFromServers(const CommonOptions& common, const std::string& name, UsageReport& report,
                               Progress& progress) {
  const absl::StatusOr<std::unique_ptr<ServerLink>> link = ServerLink::Open(common);
  if (!link.ok()) return link.status();
  // It names a wrong count of partitions.
  if (absl::Status status = (*link)->ListLimiters().status(); !status.ok()) return status;
  return ReadRemotePages(**link, name, IdSeed::kLeftOut, [&](const RemotePage& page) {
    progress.Show("Reading keys", page.done);
    return report.AddKeys(page.limiter, page.operation, page.is_first);
  });
}

}  // namespace

absl::Status ReportUsage(const CommonOptions& common, const UsageOptions& options) {
  const absl::StatusOr<std::unique_ptr<OutputFile>> output = OutputFile::Open(options.output);
  if (!output.ok()) return output.status();
  Progress progress((*output)->leaves_terminal_free());
  UsageReport report(options, (*output)->file());
  absl::Status status = common.server.url.empty() ? ReportFromStore(common, options.limiter, report, progress)
                                                  : ReportFromServers(common, options.limiter, report, progress);
  if (status.ok()) status = (*output)->Commit();
  if (status.ok()) progress.Finish(report.Summary());
  return status;
}

}  // namespace hotkv::admin
