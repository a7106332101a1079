// docs/monitoring.md lists the metrics, and docs/operating.md the fields of INFO.
#include "daemon/service/health/figure_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "daemon/service/admission.h"

namespace hotkv {
namespace {

using FigureRows = std::vector<Figure>;

// A cap that does not apply has no metric, so that no alert divides by it.
std::string_view MetricIf(bool applies, std::string_view metric) { return applies ? metric : ""; }

FigureRows OfServer(const Service& service, Now now) {
  const int64_t uptime_seconds = (service.clock.BootTimeUs(now) - service.started_us) / 1'000'000;
  return {
      {"hotkv_version", HOTKV_VERSION},
      {"uptime_in_seconds", uptime_seconds, "hotkv_uptime_seconds", "Time since the daemon started."},
      {"uptime_in_days", uptime_seconds / 86'400},
      {"config_reloads", service.stats.reloads, "hotkv_config_reloads_total", "Reloads that were taken."},
      {"config_reloads_failed", service.stats.failed_reloads, "hotkv_config_reload_failures_total",
       "Reloads that were refused."},
      {"config_last_reload_status", !service.stats.last_reload_failed && service.unapplied.empty(),
       "hotkv_config_last_reload_successful", "0 while the config file was refused, or a part of it is not in force."},
  };
}

FigureRows OfHealth(const Service& service, std::span<const Trouble> troubles) {
  return {
      {"health_status", troubles.empty() || troubles.front().kind > Trouble::Kind::kChecks, "hotkv_healthy",
       "1 while /healthz is 200."},
      {"ready_status", FindRefusal(service, Need::kCharge) == Obstacle::kNone, "hotkv_ready",
       "1 while checks can be answered."},
      {"clock_doubted_ms", service.clock.doubted_us() / 1000, "hotkv_clock_doubted_seconds",
       "How far the system's clock is ahead, while it is not believed."},
  };
}

FigureRows OfThreads(const ThreadUsage& threads) {
  return {
      {"used_serial_seconds", threads.serial_time.count(), "hotkv_serial_seconds_total",
       "Time spent in what only one thread can do."},
      {"io_threads", threads.connections.size(), "hotkv_io_threads", "Threads that serve clients."},
      {"io_thread_connections", fmt::format("{}", fmt::join(threads.connections, ","))},
  };
}

FigureRows OfStore(const Persistence& persistence, Now now) {
  const WriteBehind& writer = persistence.write_behind();
  const StoreHealth& health = persistence.health();
  return {
      {"store_status", health.trouble().empty(), "hotkv_store_healthy", "0 while the store cannot be written."},
      {"store_error", health.trouble()},
      {"store_write_failures", health.write_failures(), "hotkv_store_write_failures_total",
       "Failed attempts to write the store."},
      {"store_last_save_time", persistence.last_save().wall_us / 1'000'000},
      {"store_oldest_unsaved_ms", DivideRoundingUp<int64_t>(writer.OldestUnsavedAgeUs(now), 1000),
       "hotkv_store_oldest_unsaved_seconds", "Age of the oldest change that a crash would lose."},
      {"store_backlog_bytes", writer.backlog_bytes(), "hotkv_store_backlog_bytes", "Changes that wait for the disk."},
      {"store_slowdowns", persistence.slowdowns(), "hotkv_store_slowdowns_total",
       "Times that clients had to wait for the disk."},
      {"store_backlog_overflows", writer.overflows(), "hotkv_store_backlog_overflows_total",
       "Times that the backlog reached its cap."},
      {"store_journal_bytes", writer.journal_bytes(), "hotkv_store_journal_bytes",
       "Journal that a start would replay."},
      {"store_journalled_bytes", writer.journalled_bytes()},
      {"store_fold_in_progress", int64_t{writer.folding()}},
      {"store_folds", writer.saved_generation()},
  };
}

FigureRows OfColdKeys(Persistence& persistence) {
  const ColdKeys& cold = persistence.cold_keys();
  const ColdStats& stats = persistence.cold_stats();
  return {
      {"hot_keys", persistence.registry().CountKeys(), "hotkv_hot_keys", "Keys with usage that are in memory."},
      {"cold_keys", cold.rows().count(), "hotkv_cold_keys", "Keys that are on the disk."},
      {"cold_bytes", cold.rows().bytes(), "hotkv_cold_bytes", "What the cold keys take of max_disk."},
      {"max_disk", cold.max_disk(), MetricIf(cold.max_disk() > 0, "hotkv_cold_max_bytes"), "The max_disk in force."},
      {"cold_filter_bytes", cold.filter().bytes(), "hotkv_cold_filter_bytes", "Memory of the filter of cold keys."},
      {"cold_moves_out", cold.evicted(), R"(hotkv_cold_moves_total{direction="out"})",
       "Keys that went out of memory, or came back in."},
      {"cold_moves_in", cold.fetcher().fetched(), R"(hotkv_cold_moves_total{direction="in"})"},
      {"key_lookups", stats.lookups, "hotkv_key_lookups_total", "Keys that requests have named."},
      {"cold_reads", stats.reads, "hotkv_cold_reads_total", "Keys that had to be looked for on the disk."},
      {"cold_read_failures", stats.read_failures, "hotkv_cold_read_failures_total", "Reads of cold keys that failed."},
      {"cold_read_mean_us", stats.mean_read_us()},
      {"hot_hit_rate", stats.hit_rate()},
  };
}

FigureRows OfCluster(const ClusterView& view, std::span<const Trouble> troubles) {
  const auto trouble = std::ranges::find(troubles, Trouble::Kind::kCluster, &Trouble::kind);
  return {
      {"backend_status", view.ready && trouble == troubles.end(), "hotkv_cluster_healthy",
       "0 while the cluster is in trouble."},
      {"backend_error", trouble == troubles.end() ? std::string() : trouble->text},
      {"backend_shards", view.shards, "hotkv_cluster_shards", "Primaries that have slots."},
      {"backend_shards_away", view.shards_away, "hotkv_cluster_shards_away", "Primaries that cannot serve."},
      {"backend_failed_commands", view.failed_commands, "hotkv_cluster_failed_commands_total",
       "Commands that got no reply in time."},
      {"backend_lost_limiters", view.lost_limiters, "hotkv_cluster_lost_limiters_total",
       "Limiters that the cluster has lost."},
  };
}

FigureRows OfLimiters(Service& service, const Scope& scope) {
  const bool is_local = service.cluster_view == nullptr;
  const auto [bytes, most_bytes] = service.MeasureMemory();
  const LimiterSummary summary = service.SummarizeLimiters(scope);
  const Figures& sum = summary.sum;
  const int64_t declared = std::ranges::count_if(service.config.limiters,
                                                 [&scope](const DeclaredLimiter& one) { return scope.Has(one.name); });
  return {
      {"limiters", scope.is_whole() ? service.registry().limiters().size() : summary.count, "hotkv_limiters",
       "Limiters that exist."},
      {"declared_limiters", declared},
      {"max_limiters", service.config.settings.max_limiters, MetricIf(is_local, "hotkv_limiters_max"),
       "The max_limiters at which new limiters are refused."},
      {"tracked_keys", sum.keys},
      {"total_allowed", sum.totals.allowed},
      {"total_denied", sum.totals.denied},
      {"limiter_memory", bytes, "hotkv_memory_bytes", "Limiter state in memory."},
      {"max_limiter_memory", most_bytes, MetricIf(is_local || most_bytes > 0, "hotkv_memory_max_bytes"),
       "The max_memory in force."},
  };
}

}  // namespace

std::vector<FigureSection> ReadFigures(Service& service, const Scope& scope, std::span<const Trouble> troubles,
                                       Now now) {
  const ClusterView* cluster = service.cluster_view;
  std::vector<FigureSection> sections = {
      {"Server", OfServer(service, now)},
      {"Health", OfHealth(service, troubles)},
      {"CPU", OfThreads(service.measure_threads())},
      {"Persistence", {{"durability", cluster != nullptr ? "cluster" : service.config.settings.durability}}},
  };
  if (service.persistence.loaded()) sections.push_back({"Persistence", OfStore(service.persistence, now)});
  if (service.persistence.has_cold_keys()) sections.push_back({"Persistence", OfColdKeys(service.persistence)});
  if (cluster != nullptr) sections.push_back({"Cluster", OfCluster(*cluster, troubles)});
  if (service.loaded()) sections.push_back({"Ratelimit", OfLimiters(service, scope)});
  return sections;
}

}  // namespace hotkv
