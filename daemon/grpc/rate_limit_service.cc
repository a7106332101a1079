#include "daemon/grpc/rate_limit_service.h"

#include <absl/container/inlined_vector.h>
#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <tuple>

#include "daemon/commands/checks.h"
#include "daemon/rules/keys.h"
#include "daemon/service/admission.h"
#include "limiter/base/text.h"
#include "limiter/requests/hits.h"

namespace hotkv::grpc {
namespace {

constexpr int64_t kLargestCount = std::numeric_limits<uint32_t>::max();
static_assert(kMaxDescriptors * rules::kMaxLimitersOfEntry <= kMaxHitParts);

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
  first_error_ = {};
  bool allowed = true;
  if (const auto domain = domains->find(request_.domain); domain != domains->end()) {
    matches_.resize(request_.descriptors.size());
    for (size_t i = 0; i < matches_.size(); ++i) MatchOne(domain->second, i, now);
    allowed = Decide(query, service_.OperationAt(now));
    if (query.waiting()) return {};
    for (size_t i = 0; i < matches_.size(); ++i) {
      if (matches_[i].limit == nullptr && request_.descriptors[i].unit == nullptr) ++counts.descriptors_without_limit;
    }
    // The room that long values have taken is not kept.
    if (message.size() > kMaxKeyBytes) matches_.clear();
    // A limiter's error stands only with on_error "fail", and if no limit refuses the call.
    if (!first_error_.ok() && !approximates() && allowed) return std::move(first_error_);
    ++(allowed ? counts.allowed : counts.denied);
  } else {
    ++counts.unknown_domain;
    domain_log_.Log(Severity::kWarning,
                    fmt::format("Envoy asked about the domain {}, which no file of envoy.config has, so it was allowed",
                                Quoted(request_.domain)),
                    service_.clock.BootTimeUs(now));
  }
  AppendRateLimitResponse(allowed, statuses_, response);
  return approximates() ? Status{Code::kOk, std::move(first_error_.error)} : Status();
}

void RateLimitService::MatchOne(const rules::DescriptorNode& domain, size_t descriptor, Now now) {
  const RateLimitRequest::Descriptor& asked = request_.descriptors[descriptor];
  Match& match = matches_[descriptor];
  match.limit = nullptr;
  match.retired = nullptr;
  if (asked.unit != nullptr) return;
  const rules::DescriptorMatch found = domain.Match(request_.EntriesOf(asked), match.key);
  match.limit = found.limit;
  if (found.limit == nullptr || !found.limit->counter) return;
  const rules::DescriptorCounter& counter = *found.limit->counter;
  // A limiter that is named shares its keys with gates and applications, which know no values that the file fixes.
  bool by_open_values = !counter.window_ms;
  if (counter.window_ms && retired_.any(now)) {
    match.retired = FindRetired(found.limit->former_name, *found.limit, now);
    by_open_values = match.retired != nullptr;
    if (match.retired == nullptr && !KeepsToOwnLimiter(*found.limit))
      match.retired = FindRetired(counter.other_name, *found.limit, now);
  }
  const bool hashes = by_open_values ? found.limit->hashes_open_values : counter.hashes_keys;
  rules::JoinKey(by_open_values ? found.open_values : found.values,
                 hashes ? 0 : service_.config.settings.plain_key_bytes(), match.key);
}

Limiter* RateLimitService::FindRetired(std::string_view name, const rules::DescriptorLimit& limit, Now now) const {
  Limiter* retired = retired_.FindCounting(name, now);
  const bool suits = retired != nullptr && retired->policy().window_ms == limit.counter->window_ms &&
                     (limit.shadow || !retired->policy().shadow);
  return suits ? retired : nullptr;
}

// The entry without values takes its limiter along to another unit. Its overrides matter more than a count.
bool RateLimitService::KeepsToOwnLimiter(const rules::DescriptorLimit& limit) const {
  const Limiter* own = limit.is_default ? service_.registry().Find(limit.counter->limiters.front()) : nullptr;
  return own != nullptr && service_.FiguresOf(*own).overrides > 0;
}

bool RateLimitService::IsReplaced(std::string_view name) const {
  return !name.empty() && std::ranges::any_of(matches_, [&](const Match& other) {
    return other.limit != nullptr && std::ranges::count(other.limit->replaces, name) > 0;
  });
}

void RateLimitService::AddPartsOfFile(size_t descriptor, Query& query, Now now) {
  const auto& [limit, retired, key] = matches_[descriptor];
  if (limit != nullptr && !limit->counter) statuses_[descriptor].remaining = kLargestCount;
  if (limit == nullptr || !limit->counter || IsReplaced(limit->name)) return;
  if (retired != nullptr) return AddPart(descriptor, *retired, limit->requests_per_unit);
  const bool brings_limit = limit->counter->window_ms && !limit->is_default;
  for (const std::string& name : limit->counter->limiters) {
    if (!limit->counter->window_ms && IsReplaced(name)) continue;
    if (Limiter* limiter = query.FindKnown(name, now)) {
      AddPart(descriptor, *limiter, brings_limit ? std::optional(limit->requests_per_unit) : std::nullopt);
    } else if (service_.loaded()) {
      NoteError({Code::kFailedPrecondition, fmt::format("{} {}", kLimiterNotFound, Quoted(name))});
    } else {
      NoteError({Code::kUnavailable, std::string(ErrorFor(ObstacleOfStart(service_)))});
    }
  }
}

// Whatever the requests bring, a domain gets no more than one such limiter for each unit.
void RateLimitService::AddPartOfRequest(size_t descriptor, Query& query, const Operation& operation) {
  const RateLimitRequest::Descriptor& asked = request_.descriptors[descriptor];
  const std::string name = rules::NameEnvoyLimiter(request_.domain, *asked.unit);
  const Policy policy = {
      .algorithm = Algorithm::kFixedWindow, .limit = kLargestCount, .window_ms = asked.unit->window_ms};
  Limiter* limiter = query.FindOrCreate(name, policy, operation);
  if (limiter == nullptr) return;
  absl::InlinedVector<std::string_view, 8> words;
  for (const auto& [key, value] : request_.EntriesOf(asked)) words.insert(words.end(), {key, value});
  const Settings& settings = service_.config.settings;
  const bool hashes = settings.envoy_hash_secrets &&
                      std::ranges::any_of(request_.EntriesOf(asked), rules::NamesSecret, &rules::DescriptorEntry::key);
  rules::JoinKey(words, hashes ? 0 : settings.plain_key_bytes(), matches_[descriptor].key);
  AddPart(descriptor, *limiter, asked.requests_per_unit);
}

void RateLimitService::AddPart(size_t descriptor, Limiter& limiter, std::optional<int64_t> limit) {
  if (!limiter.facts().takes_checks()) {
    return NoteError({Code::kFailedPrecondition, fmt::format("ERR limiter {} has algo {}, which Envoy cannot use",
                                                             Quoted(limiter.name()), limiter.facts().name)});
  }
  const Match& match = matches_[descriptor];
  parts_.push_back({.limiter = &limiter,
                    .key = limiter.Hash(match.key),
                    .units = request_.descriptors[descriptor].hits,
                    .limit = limit,
                    .role = {.descriptor = static_cast<uint16_t>(descriptor + 1),
                             .shadow = match.limit != nullptr && match.limit->shadow,
                             .quota = match.limit != nullptr && match.limit->quota}});
}

void RateLimitService::NoteError(Status error) {
  if (first_error_.ok()) first_error_ = std::move(error);
}

bool RateLimitService::Decide(Query& query, const Operation& operation) {
  parts_.clear();
  for (size_t i = 0; i < matches_.size(); ++i) {
    request_.descriptors[i].unit != nullptr ? AddPartOfRequest(i, query, operation)
                                            : AddPartsOfFile(i, query, operation.now);
  }
  if (query.waiting()) return false;
  const UsageRequest request = {.hits = service_.config.settings.envoy_charge == "always" ? Charging::kAlways
                                                                                          : Charging::kIfAllowed};
  // Envoy lets a request through after an error, so the other limits have to count it.
  const rules::OnError on_error = approximates() ? rules::OnError::kApproximate : rules::OnError::kAllow;
  std::vector<rules::PartFault> faults;
  if (!query.Decide(request, on_error, parts_, operation, faults)) return false;
  for (const rules::PartFault& failed : faults) {
    if (!parts_[failed.part].role.shadow) NoteError(StatusOf(failed));
    if (!failed.approximated) parts_[failed.part].limiter = nullptr;
  }
  CallVerdict verdict;
  for (const RequestPart& part : parts_) {
    const bool is_left_out = part.limiter == nullptr;
    verdict.Add(part.role, is_left_out || part.decision.allowed);
    if (!is_left_out) Describe(part);
  }
  return !verdict.refuses();
}

// Of a descriptor's limits, Envoy is told the one that refuses longest, or else the one with the least left.
void RateLimitService::Describe(const RequestPart& part) {
  const LongDecision& hits = part.decision;
  const int64_t reset_seconds = DivideRoundingUp<int64_t>(hits.reset_ms, 1000);
  DescriptorStatus& status = statuses_[part.role.descriptor - 1];
  if (status.limit && std::tuple(status.allowed, status.remaining, -status.limit->reset_seconds) <=
                          std::tuple(hits.allowed, hits.remaining, -reset_seconds)) {
    return;
  }
  std::string_view name;
  if (const rules::DescriptorLimit* limit = matches_[part.role.descriptor - 1].limit)
    name = limit->counter->window_ms ? limit->name : part.limiter->name();
  status = {hits.allowed, hits.remaining,
            DescriptorStatus::Limit{hits.limit, UnitNumberOf(part.limiter->policy()), name, reset_seconds}};
}

}  // namespace hotkv::grpc
