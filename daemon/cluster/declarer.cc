#include "daemon/cluster/declarer.h"

#include <fmt/format.h>

#include <algorithm>

#include "daemon/cluster/trial.h"
#include "daemon/commands/audit.h"
#include "daemon/service/declared/declared_limiters.h"
#include "limiter/base/text.h"

namespace hotkv::cluster {
namespace {

// One that is not declared may have come from a dump.
bool IsCurrent(const LimiterRow* row, int64_t revision) {
  return row != nullptr && (row->owner == Owner::kConfig ? row->revision >= revision : row->revision > revision);
}

}  // namespace

void Declarer::DeclareAll() {
  const Config& config = service_.config;
  const int64_t revision = config.settings.cluster_revision;
  ++generation_;
  owed_.clear();
  refused_.clear();
  std::vector<OrderPtr> orders;
  int64_t newest = revision;
  for (const DeclaredLimiter& limiter : config.limiters) {
    orders.push_back(OrderOf(limiter, /*is_repair=*/false));
    if (const Limiter* known = service_.registry().Find(limiter.name)) newest = std::max(newest, known->revision());
  }
  for (const std::string& name : FindAbandonedLimiters(config, service_.registry())) {
    orders.push_back(std::make_shared<Order>(Order{name, config.file, {.revision = revision}}));
  }
  for (const OrderPtr& order : orders) {
    for (size_t partition = 0; partition < partitions_.count(); ++partition) Send(order, partition);
  }
  if (newest == revision) return;
  Log(Severity::kWarning, fmt::format("{} has revision {}, but the cluster's limiters are of revision {}, and stay so",
                                      config.file, revision, newest));
}

void Declarer::Review() {
  if (busy()) return;
  for (const auto& [place, order] : std::exchange(owed_, {})) Send(order, place.second);
  if (busy()) return;
  const int64_t now_us = service_.clock.BootTimeUs();
  for (const auto& [place, refusal] : std::map(refused_)) {
    if (now_us >= refusal.retry_us && mirror_.CanReach(place.first, place.second)) Send(refusal.order, place.second);
  }
  for (const DeclaredLimiter& limiter : service_.config.limiters) {
    OrderPtr order;
    for (size_t partition = 0; partition < partitions_.count(); ++partition) {
      const LimiterRow* row = mirror_.Find(limiter.name, partition);
      if (IsCurrent(row, service_.config.settings.cluster_revision) || refused_.contains({limiter.name, partition}) ||
          !mirror_.CanReach(limiter.name, partition)) {
        continue;
      }
      if (!order) order = OrderOf(limiter, /*is_repair=*/true);
      Send(order, partition);
    }
  }
}

Declarer::OrderPtr Declarer::OrderOf(const DeclaredLimiter& limiter, bool is_repair) const {
  const Declaration declaration = {limiter.policy, service_.config.settings.cluster_revision};
  return std::make_shared<Order>(Order{limiter.name, limiter.place, declaration, is_repair});
}

void Declarer::Send(const OrderPtr& order, size_t partition) {
  if (!mirror_.CanReach(order->name, partition)) {
    owed_[{order->name, partition}] = order;
    return;
  }
  // Whatever else is in use stays, so only other periods can be refused by one partition and not by the next.
  const LimiterRow* row = mirror_.Find(order->name, partition);
  const auto& [policy, revision] = order->declaration;
  const bool changes_periods = policy && row != nullptr && row->revision <= revision &&
                               FactsOf(policy->algorithm).has_periods && !row->policy->HasSamePeriods(*policy);
  if (changes_periods && partitions_.count() > 1) return SendAfterTrial(order, partition);
  SendNow(order, partition);
}

void Declarer::SendAfterTrial(const OrderPtr& order, size_t partition) {
  order->on_trial.push_back(partition);
  if (order->on_trial.size() > 1) return;
  ++under_way_;
  const auto go_on = [this, order, generation = generation_](const std::string& refusal) {
    --under_way_;
    if (generation != generation_) return;
    for (const size_t waiting : std::exchange(order->on_trial, {})) {
      refusal.empty() ? SendNow(order, waiting) : TakeRefusal(order, waiting, refusal);
    }
  };
  TryPolicy(client_, mirror_, partitions_, order->name, {order->declaration.policy, Owner::kConfig}, go_on);
}

void Declarer::SendNow(const OrderPtr& order, size_t partition) {
  Request declaration = mirror_.RequestAbout(kDeclareCommand, order->name, partition, {Pack(order->declaration)});
  declaration.on_done = [this, order, partition, generation = generation_](const Request& request) {
    --under_way_;
    const bool is_current = generation == generation_;
    if (is_current) refused_.erase({order->name, partition});
    if (std::optional<DeclareAnswer> answer = MessageIn<DeclareAnswer>(ReplyValue::Of(request.reply))) {
      const LimiterRow& row = answer->row;
      const std::string why = row.policy ? WhyRevisionIsTaken(*row.policy, row.revision, order->declaration) : "";
      if (is_current && !why.empty()) TakeRefusal(order, partition, "ERR " + why);
      TakeAnswer(*order, partition, *std::move(answer));
    } else if (is_current && request.error().starts_with(kNoAnswer)) {
      owed_[{order->name, partition}] = order;
    } else if (is_current) {
      TakeRefusal(order, partition, request.error());
    }
  };
  ++under_way_;
  client_.Send(std::move(declaration));
}

void Declarer::TakeRefusal(const OrderPtr& order, size_t partition, std::string_view error) {
  // A conflict with what the limiter holds seldom ends by itself, and the server may search all keys to find it.
  constexpr int64_t kConflictRestUs = 5'000'000;
  constexpr int64_t kRestUs = 500'000;
  refused_[{order->name, partition}] = {
      .order = order,
      .error = partitions_.WithoutPrefix(partition, error),
      .retry_us = service_.clock.BootTimeUs() + (error.starts_with("ERR") ? kConflictRestUs : kRestUs)};
}

// An order that has not got through may have had nothing to change.
bool Declarer::IsInForce(const Order& order, size_t partition) const {
  const LimiterRow* row = mirror_.Find(order.name, partition);
  const auto& [policy, revision] = order.declaration;
  if (row == nullptr) return !policy;
  if (row->revision != revision) return row->revision > revision;
  return (row->owner == Owner::kConfig) == policy.has_value() && (!policy || *row->policy == *policy);
}

std::set<std::string> Declarer::ListUnapplied() const {
  std::set<std::string_view> names;
  std::set<std::string> causes;
  for (const auto& [place, refusal] : refused_) {
    if (IsInForce(*refusal.order, place.second) || !names.insert(place.first).second) continue;
    causes.insert(fmt::format("{}: the cluster refuses limiter {}: {}", refusal.order->place, Quoted(place.first),
                              refusal.error));
  }
  for (const auto& [place, order] : owed_) {
    if (IsInForce(*order, place.second) || !names.insert(place.first).second) continue;
    causes.insert(fmt::format("{}: limiter {} waits for a shard that is away", order->place, Quoted(place.first)));
  }
  return causes;
}

std::string Declarer::FindWriteRefusal() const {
  for (const auto& [place, refusal] : refused_) {
    if (refusal.error.starts_with("MISCONF") || refusal.error.starts_with("NOREPLICAS")) return refusal.error;
  }
  return "";
}

void Declarer::TakeAnswer(Order& order, size_t partition, DeclareAnswer answer) {
  mirror_.Take(std::move(answer.row));
  DeclarationResult& result = answer.result;
  const bool was_lost = order.is_repair && result.before == kNothingToAudit;
  if ((result.before == result.after && result.warnings.empty()) || std::exchange(order.reported, true)) return;
  for (std::string& warning : result.warnings) warning = partitions_.WithoutPrefix(partition, warning);
  if (was_lost) {
    ++service_.cluster_view->lost_limiters;
    result.warnings.push_back(
        fmt::format("the cluster had lost limiter {}; it is made again, without its usage, overrides and assignments",
                    Quoted(order.name)));
  }
  ReportDeclaration(service_.config, order.name, result);
}

}  // namespace hotkv::cluster
