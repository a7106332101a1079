#include "daemon/service/health/troubles.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "daemon/service/declared/config_warnings.h"
#include "daemon/service/service.h"
#include "limiter/time/wall_clock.h"

namespace hotkv {
namespace {

using Kind = Trouble::Kind;

constexpr int64_t kOneSecondUs = 1'000'000;

RecentChecks::Counts CountChecks(const Service& service) {
  RecentChecks::Counts total = {service.http_stats.checks, service.stats.failures + service.http_stats.failures};
  total.failures += service.grpc_stats.failures;
  for (const uint64_t calls : service.grpc_stats.latency.counts()) total.checks += calls;
  for (const auto& [name, of] : service.stats.commands) {
    if (name.starts_with("ratelimit.") || name == "cl.throttle") total.checks += of.calls + of.rejected;
  }
  return total;
}

Trouble DescribeFailingChecks(const Service& service, const Scope& scope) {
  const std::array ways = {&service.stats, &service.http_stats, &service.grpc_stats};
  const std::string& error = std::ranges::max(ways, {}, &Stats::last_failure_time)->last_failure;
  const auto [checks, failures] = service.recent_checks.recent();
  return {service.cluster_view != nullptr && !error.starts_with("OOM") ? Kind::kCluster : Kind::kChecks,
          fmt::format("{} of the last {} checks have failed. {}", failures, std::max(checks, failures),
                      scope.is_whole() ? "The latest error: " + error : "The log says why.")};
}

void AddLackOfRoom(Service& service, const Scope& scope, std::vector<Trouble>& troubles) {
  Persistence& persistence = service.persistence;
  const bool has_cold_keys = persistence.has_cold_keys();
  if (has_cold_keys && persistence.cold_keys().max_disk() > 0 &&
      std::cmp_greater_equal(persistence.cold_keys().rows().bytes(), persistence.cold_keys().max_disk())) {
    troubles.push_back({Kind::kRoom, "max_disk is reached, so new keys get OOM once memory is full too."});
  }
  const auto [bytes, most_bytes] = service.MeasureMemory();
  if (most_bytes > 0 && bytes >= most_bytes && !(has_cold_keys && persistence.registry().memory().makes_room())) {
    const std::string_view cap = service.cluster_view != nullptr ? "A server's maxmemory" : "max_memory";
    troubles.push_back({Kind::kRoom, fmt::format("{} is reached, so new keys get OOM.", cap)});
  }
  const LimiterSummary summary = service.SummarizeLimiters(scope);
  if (summary.full == 0) return;
  const size_t others = summary.full - summary.full_names.size();
  troubles.push_back({Kind::kRoom, fmt::format("MAXKEYS is reached in {}{}, so new keys get OOM there.",
                                               fmt::join(summary.full_names, ", "),
                                               others > 0 ? fmt::format(" and {} more", others) : "")});
}

void AddConfigTroubles(const Service& service, const Scope& scope, std::vector<Trouble>& troubles) {
  if (service.stats.last_reload_failed) {
    troubles.push_back({Kind::kConfig, "The last reload failed, so the config before it is running. See the log."});
  }
  for (const std::string& cause : service.unapplied) {
    if (!scope.is_whole()) {
      troubles.push_back({Kind::kConfig, "A part of the config is not in force. See the log."});
      break;
    }
    troubles.push_back({Kind::kConfig, "A part of the config is not in force: " + cause + "."});
  }
  if (!service.loaded()) return;
  for (const DeclaredGate& gate : service.config.gates) {
    if (!scope.HasGate(gate.name)) continue;
    for (std::string& problem : FindGateProblems(gate, service.registry()))
      troubles.push_back({Kind::kGate, std::move(problem)});
  }
}

}  // namespace

bool RecentChecks::Review(Counts total, bool explained, int64_t now_us) {
  const bool was_failing = failing();
  // The outage may have ended at any time since the last review.
  if (std::exchange(was_explained_, explained) || explained) samples_.clear();
  if (samples_.empty() || now_us - samples_.back().at_us >= kOneSecondUs) samples_.push_back({total, now_us});
  const auto is_enough = [&](const Sample& since) {
    return now_us - since.at_us >= (total.checks - since.total.checks >= 20 ? 10 : 60) * kOneSecondUs;
  };
  while (samples_.size() > 1 && is_enough(samples_[1])) samples_.pop_front();
  recent_ = {total.checks - samples_.front().total.checks, total.failures - samples_.front().total.failures};
  return failing() != was_failing;
}

std::vector<Trouble> FindOutages(Service& service, const Scope& scope) {
  std::vector<Trouble> outages;
  if (const std::string& cause = service.persistence.health().trouble(); !cause.empty()) {
    const std::string_view effect = service.always_sync ? "get errors" : "go on from memory";
    outages.push_back(
        {Kind::kStore, fmt::format("The store cannot be written: {}. Checks {} until it can.", cause, effect)});
  }
  if (service.cluster_view != nullptr && !service.cluster_view->trouble.empty()) {
    const std::string cause = scope.is_whole() ? service.cluster_view->trouble : "the log says why";
    outages.push_back({Kind::kCluster, "The cluster is in trouble: " + cause + "."});
  }
  const bool is_news = service.recent_checks.Review(CountChecks(service), !outages.empty(), service.clock.BootTimeUs());
  if (service.recent_checks.failing()) {
    outages.push_back(DescribeFailingChecks(service, scope));
    if (is_news) Log(Severity::kError, DescribeFailingChecks(service, kWholeScope).text);
  } else if (is_news && outages.empty()) {
    Log(Severity::kInfo, "checks are no longer failing");
  }
  for (const Trouble& trouble : service.find_gate_troubles()) {
    if (!trouble.is_outage()) continue;
    outages.push_back(
        {trouble.kind, scope.HasGate(trouble.gate) ? trouble.text : "Another gate has no keys for its tokens."});
  }
  return outages;
}

std::vector<Trouble> FindTroubles(Service& service, const Scope& scope) {
  std::vector<Trouble> troubles = FindOutages(service, scope);
  if (service.loaded()) AddLackOfRoom(service, scope, troubles);
  const std::optional<int64_t> approximated_us = service.stand_in.counts().last_decision_us;
  if (approximated_us && service.clock.BootTimeUs() - *approximated_us < 60 * kOneSecondUs) {
    troubles.push_back(
        {Kind::kStandIn,
         "Stand-ins have decided in the last minute, and that usage is not recorded. The log says why."});
  }
  AddConfigTroubles(service, scope, troubles);
  std::ranges::copy_if(service.find_gate_troubles(), std::back_inserter(troubles),
                       [&scope](const Trouble& one) { return !one.is_outage() && scope.HasGate(one.gate); });
  if (service.cluster_view != nullptr && !service.cluster_view->eviction_warning.empty()) {
    troubles.push_back({Kind::kEviction, service.cluster_view->eviction_warning});
  }
  if (const int64_t ahead_us = service.clock.doubted_us(); ahead_us != 0)
    troubles.push_back({Kind::kClock, "The time is in doubt: " + DescribeDoubt(ahead_us) + "."});
  return troubles;
}

}  // namespace hotkv
