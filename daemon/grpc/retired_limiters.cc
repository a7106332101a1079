#include "daemon/grpc/retired_limiters.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "daemon/backend/backend.h"
#include "daemon/service/declared/declared_limiters.h"
#include "daemon/service/logs/audit_trail.h"
#include "daemon/service/logs/log.h"
#include "limiter/algorithms/calendar.h"
#include "limiter/base/text.h"

namespace hotkv::grpc {
namespace {

// Both its name and its policy are such as the files give.
bool LooksLikeEnvoys(const Limiter& limiter) {
  const Policy& policy = limiter.policy();
  return limiter.name().starts_with(kEnvoyLimiterMark) &&
         limiter.name().find_first_of(".:", kEnvoyLimiterMark.size()) != std::string::npos &&
         std::ranges::count(rules::kTimeUnits, policy.window_ms, &rules::TimeUnit::window_ms) > 0 &&
         policy == Policy{.algorithm = Algorithm::kFixedWindow,
                          .limit = policy.limit,
                          .window_ms = policy.window_ms,
                          .shadow = policy.shadow};
}

std::set<std::string> ListLimitersInUse(const Config& config) {
  std::set<std::string> names;
  for (const DeclaredLimiter& limiter : config.limiters) names.insert(limiter.name);
  for (const auto& [name, place] : config.envoy.named_limiters) names.insert(name);
  for (const DeclaredGate& gate : config.gates) {
    for (const DeclaredRule& rule : gate.rules) names.insert(rule.limiters.begin(), rule.limiters.end());
  }
  for (const auto& [domain, node] : *config.envoy.domains) {
    for (const rules::TimeUnit& unit : rules::kTimeUnits) names.insert(rules::NameEnvoyLimiter(domain, unit));
  }
  return names;
}

}  // namespace

void RetiredLimiters::Review(Now now) {
  if (!service_.loaded()) return;
  next_review_us_ = service_.clock.BootTimeUs(now);
  const auto known = std::exchange(end_ms_, {});
  if (!service_.config.envoy.domains) return;
  const std::set<std::string> in_use = ListLimitersInUse(service_.config);
  for (const auto& [id, limiter] : service_.registry().limiters()) {
    const std::string& name = limiter->name();
    if (!LooksLikeEnvoys(*limiter) || in_use.contains(name)) continue;
    const auto found = known.find(name);
    const bool has_overrides = service_.FiguresOf(*limiter).overrides > 0;
    // When its last override goes, it still has to see that period out.
    const bool keeps_end = found != known.end() && !has_overrides;
    end_ms_[name] = keeps_end ? found->second : PeriodHolding(limiter->policy(), now.wall_ms()).end_ms;
    if (found != known.end() || !has_overrides) continue;
    Log(Severity::kWarning,
        fmt::format("limiter {} has overrides, so it stays and counts for any entry that had it. Send them to the "
                    "limiter that envoy.config has now, and then RATELIMIT.DROP this one",
                    Quoted(name)));
  }
}

Limiter* RetiredLimiters::FindCounting(std::string_view name, Now now) const {
  const auto found = end_ms_.find(name);
  Limiter* limiter = found != end_ms_.end() ? service_.registry().Find(name) : nullptr;
  if (limiter == nullptr) return nullptr;
  const Figures figures = service_.FiguresOf(*limiter);
  // A cluster's figures are fresh once it has taken the limiter off the config.
  const bool has_usage = (figures.keys > 0 || limiter->declared()) && now.wall_ms() < found->second;
  return has_usage || figures.overrides > 0 ? limiter : nullptr;
}

bool RetiredLimiters::Upkeep(Now now) {
  if (any(now) && due_.empty() && service_.clock.BootTimeUs(now) >= next_review_us_) {
    Review(now);
    next_review_us_ = service_.clock.BootTimeUs(now) + 1'000'000 +
                      (static_cast<int64_t>(service_.registry().limiters().size()) * 500);
    for (const auto& [name, end_ms] : end_ms_) due_.push_back(name);
  }
  if (due_.empty()) return false;
  for (int left = 64; left > 0 && !due_.empty(); --left, due_.pop_back()) {
    const std::string& name = due_.back();
    if (!query_ && (!end_ms_.contains(name) || FindCounting(name, now) != nullptr)) continue;
    if (!query_) query_ = BackendOf(service_).OpenQuery(service_, [] {});
    query_->Rewind();
    const Actor actor = ActorOf(service_.config);
    const Caller caller = {std::string(actor.user), std::string(actor.address)};
    // One that fails is tried again after the next review.
    has_dropped_ |= query_->RunCommand({{"ratelimit.drop", name}}, caller, service_.OperationAt(now)).has_value();
    if (query_->waiting()) return false;
    query_.reset();
  }
  // They may have kept a declared limiter out. In a cluster, that is tried again anyway.
  if (due_.empty() && std::exchange(has_dropped_, false) && !service_.unapplied.empty() &&
      !service_.config.settings.has_cluster()) {
    ApplyDeclaredLimiters(service_, service_.OperationAt(now));
  }
  return !due_.empty();
}

}  // namespace hotkv::grpc
