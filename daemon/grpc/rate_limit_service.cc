#include "daemon/grpc/rate_limit_service.h"

#include <absl/container/inlined_vector.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "daemon/commands/checks.h"
#include "daemon/rules/keys.h"
#include "daemon/service/admission.h"
#include "limiter/base/text.h"

namespace hotkv::grpc {
namespace {

constexpr int64_t kLargestCount = std::numeric_limits<uint32_t>::max();

int UnitNumberOf(const Policy& policy) {
  const auto* unit = std::ranges::find_if(rules::kTimeUnits, [&](const rules::TimeUnit& of) {
    return policy.calendar == CalendarUnit::kNone ? of.window_ms == policy.window_ms
                                                  : of.name == NameOf(policy.calendar);
  });
  return unit != rules::kTimeUnits.end() ? unit->number : 0;
}

Status StatusOf(const rules::PartFault& failed) {
  if (failed.fault == rules::Fault::kFull) return {Code::kResourceExhausted, failed.error};
  return {failed.fault == rules::Fault::kUnavailable ? Code::kUnavailable : Code::kFailedPrecondition, failed.error};
}

}  // namespace

Status RateLimitService::ShouldRateLimit(std::string_view message, Query& query, Now now, std::string& response) {
  if (Status status = ReadRateLimitRequest(message, request_); !status.ok()) return status;
  const rules::Domains* domains = service_.config.envoy.domains.get();
  if (domains == nullptr) return {Code::kFailedPrecondition, "ERR the config no longer has envoy.config"};
  statuses_.assign(request_.descriptors.size(), {});
  EnvoyCounts& counts = service_.envoy_counts;
  Status status;
  if (const auto domain = domains->find(request_.domain); domain != domains->end()) {
    MatchAll(domain->second);
    status = Decide(query, service_.OperationAt(now));
    if (query.waiting()) return {};
    for (size_t i = 0; i < matches_.size(); ++i) {
      if (matches_[i].limit == nullptr && request_.descriptors[i].unit == nullptr) ++counts.descriptors_without_limit;
    }
    if (!status.ok()) return status;
    ++(std::ranges::all_of(statuses_, &DescriptorStatus::allowed) ? counts.allowed : counts.denied);
  } else {
    ++counts.unknown_domain;
    domain_log_.Log(Severity::kWarning,
                    fmt::format("Envoy asked about the domain {}, which no file of envoy.config has, so it was allowed",
                                Quoted(request_.domain)),
                    service_.clock.BootTimeUs(now));
  }
  AppendRateLimitResponse(statuses_, response);
  return status;
}

void RateLimitService::MatchAll(const rules::DescriptorNode& domain) {
  matches_.resize(request_.descriptors.size());
  for (size_t i = 0; i < matches_.size(); ++i) {
    const RateLimitRequest::Descriptor& descriptor = request_.descriptors[i];
    const bool brings_limit = descriptor.unit != nullptr;
    matches_[i].limit = brings_limit ? nullptr
                                     : domain.Match(request_.EntriesOf(descriptor),
                                                    service_.config.settings.plain_key_bytes(), matches_[i].key);
  }
}

bool RateLimitService::IsReplaced(const rules::DescriptorLimit& limit) const {
  return !limit.name.empty() && std::ranges::any_of(matches_, [&](const Match& other) {
    return other.limit != nullptr && std::ranges::count(other.limit->replaces, limit.name) > 0;
  });
}

Status RateLimitService::AddPartOfFile(size_t descriptor, Query& query, Now now) {
  const rules::DescriptorLimit* limit = matches_[descriptor].limit;
  if (limit != nullptr && limit->limiter.empty()) statuses_[descriptor].remaining = kLargestCount;
  if (limit == nullptr || limit->limiter.empty() || IsReplaced(*limit)) return {};
  Limiter* limiter = query.FindKnown(limit->limiter, now);
  if (limiter == nullptr && !service_.loaded())
    return {Code::kUnavailable, std::string(ErrorFor(ObstacleOfStart(service_)))};
  if (limiter == nullptr)
    return {Code::kFailedPrecondition, fmt::format("{} {}", kLimiterNotFound, Quoted(limit->limiter))};
  return AddPart(descriptor, *limiter, limit->blocks ? std::optional<int64_t>(0) : std::nullopt);
}

// Whatever the requests bring, a domain gets no more than one such limiter for each unit.
Status RateLimitService::AddPartOfRequest(size_t descriptor, Query& query, const Operation& operation) {
  const RateLimitRequest::Descriptor& asked = request_.descriptors[descriptor];
  const std::string name =
      rules::NameEnvoyLimiter(fmt::format("{}{}{}", request_.domain, rules::kRequestUnitMark, asked.unit->name));
  const Policy policy = {
      .algorithm = Algorithm::kFixedWindow, .limit = kLargestCount, .window_ms = asked.unit->window_ms};
  Limiter* limiter = query.FindOrCreate(name, policy, operation);
  if (limiter == nullptr) return {};
  absl::InlinedVector<std::string_view, 8> words;
  for (const auto& [key, value] : request_.EntriesOf(asked)) words.insert(words.end(), {key, value});
  const Settings& settings = service_.config.settings;
  const bool hashes = settings.envoy_hash_secrets &&
                      std::ranges::any_of(request_.EntriesOf(asked), rules::NamesSecret, &rules::DescriptorEntry::key);
  rules::JoinKey(words, hashes ? 0 : settings.plain_key_bytes(), matches_[descriptor].key);
  return AddPart(descriptor, *limiter, asked.requests_per_unit);
}

Status RateLimitService::AddPart(size_t descriptor, Limiter& limiter, std::optional<int64_t> limit) {
  if (!limiter.facts().takes_checks()) {
    return {Code::kFailedPrecondition, fmt::format("ERR limiter {} has algo {}, which Envoy cannot use",
                                                   Quoted(limiter.name()), limiter.facts().name)};
  }
  if (parts_.size() == kMaxParts)
    return {Code::kInvalidArgument, fmt::format("ERR too many descriptors have a limit (max {})", kMaxParts)};
  descriptors_of_parts_.at(parts_.size()) = descriptor;
  parts_.push_back({.limiter = &limiter,
                    .key = limiter.Hash(matches_[descriptor].key),
                    .units = request_.descriptors[descriptor].hits,
                    .limit = limit});
  return {};
}

Status RateLimitService::Decide(Query& query, const Operation& operation) {
  Status first_error;
  parts_.clear();
  for (size_t i = 0; i < matches_.size(); ++i) {
    Status status = request_.descriptors[i].unit != nullptr ? AddPartOfRequest(i, query, operation)
                                                            : AddPartOfFile(i, query, operation.now);
    // A mistake of the caller's comes before one that on_error may pass over.
    if (first_error.ok() || status.code == Code::kInvalidArgument) first_error = std::move(status);
  }
  if (query.waiting()) return {};
  const UsageRequest request = {.hits = service_.config.settings.envoy_charge == "always" ? Charging::kAlways
                                                                                          : Charging::kIfAllowed};
  // Envoy lets a request through after an error, so the other limits have to count it.
  const rules::OnError on_error = approximates() ? rules::OnError::kApproximate : rules::OnError::kAllow;
  std::vector<rules::PartFault> faults;
  const std::optional<RequestResult> result = query.Decide(request, on_error, parts_, operation, faults);
  if (!result) return {};
  for (size_t i = 0; i < parts_.size(); ++i) Describe(i);
  for (const rules::PartFault& failed : faults) {
    if (!failed.approximated) statuses_[descriptors_of_parts_.at(failed.part)] = {};
    if (first_error.ok()) first_error = StatusOf(failed);
  }
  if (approximates() && first_error.code != Code::kInvalidArgument) return {Code::kOk, std::move(first_error.error)};
  return result->allowed ? std::move(first_error) : Status();
}

void RateLimitService::Describe(size_t part) {
  const LongDecision& hits = parts_[part].decision;
  const size_t descriptor = descriptors_of_parts_.at(part);
  const rules::DescriptorLimit* limit = matches_[descriptor].limit;
  statuses_[descriptor] = {hits.allowed, hits.remaining,
                           DescriptorStatus::Limit{.requests_per_unit = hits.limit,
                                                   .unit_number = UnitNumberOf(parts_[part].limiter->policy()),
                                                   .name = limit != nullptr ? limit->name : std::string_view(),
                                                   .reset_seconds = DivideRoundingUp<int64_t>(hits.reset_ms, 1000)}};
}

}  // namespace hotkv::grpc
