#include "daemon/service/stand_in.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "limiter/base/random_seed.h"
#include "limiter/requests/account.h"
#include "limiter/requests/tickets.h"

namespace hotkv {
namespace {

// A limiter has 2^bits places of this kind, and new ones are made while less than so many eighths of the memory are
// in use.
struct PlaceKind {
  int bits;
  size_t eighths;
};
constexpr auto kPlaceKinds = std::to_array<PlaceKind>({{63, 4}, {16, 7}, {8, 8}});
// The one that is left after those.
constexpr uint64_t kLastPlace = 0;

// The leading 1 keeps the kinds apart.
uint64_t PlaceOf(uint64_t hash, PlaceKind kind) { return (hash | (uint64_t{1} << 63)) >> (63 - kind.bits); }

Key KeyOfPlace(const Limiter& limiter, const uint64_t& place) {
  return limiter.Hash({reinterpret_cast<const char*>(&place), sizeof place});
}

// Holds have no rate, so one limiter serves every limit, and a report finds it.
std::string NameForHolds(std::string_view original) { return fmt::format("{} holds", original); }

// A key that may be on any plan is not put on the free one, nor shut out.
int64_t LimitOfUnknownKey(const RequestPart& part) {
  if (const Plan* named = part.limiter->policy().FindPlan(part.plan)) return named->limit;
  int64_t highest = 0;
  const auto consider = [&highest](int64_t limit) { highest = std::max(highest, limit == kMaxInteger ? 0 : limit); };
  consider(part.limit.value_or(part.limiter->policy().limit));
  for (const Plan& plan : part.limiter->policy().plans) consider(plan.limit);
  return highest > 0 ? highest : kMaxInteger;
}

// The policy as it applies to a key with this limit, and nothing beside its arithmetic.
Policy PolicyWithLimit(const Policy& original, int64_t limit) {
  Policy policy = {.algorithm = original.algorithm,
                   .limit = limit,
                   .window_ms = original.window_ms,
                   .calendar = original.calendar,
                   .time_zone = original.time_zone};
  if (!original.rate) return policy;
  // In two parts, since the product may pass 128 bits.
  const auto [before, after] = std::pair<Uint128, Uint128>(original.limit, limit);
  const Uint128 whole = std::min(original.rate->nanos() / before, (Rate::kMaxNanos / after) + 1) * after;
  const Uint128 rest = original.rate->nanos() % before * after / before;
  policy.rate = Rate::FromNanos(std::clamp<Uint128>(whole + rest, 1, Rate::kMaxNanos));
  return policy;
}

}  // namespace

StandIn::StandIn(const Clock& clock, size_t max_bytes) : clock_(clock), max_bytes_(max_bytes), registry_(RandomSeed()) {
  // From there on sliding windows merge their charges, which leaves the rest to the shared places.
  registry_.memory().set_cap(max_bytes / 2);
}

LongDecision StandIn::Run(const UsageRequest& request, const RequestPart& part, std::optional<int64_t> own_limit,
                          Now now) {
  const Operation operation = Begin(now);
  RequestPart placed = Place(part, own_limit.value_or(LimitOfUnknownKey(part)), operation);
  const RequestResult result = Execute(request, {&placed, 1}, operation);
  // Each hold takes memory, even in a shared place.
  HOTKV_ASSERT(result.failure == Failure::kNone || placed.ticketed);
  if (result.failure != Failure::kNone && placed.limit != kMaxInteger)
    placed.decision = {{.allowed = false, .retry_after_ms = 1000, .limit = placed.decision.limit}};
  if (request.kind == UsageRequest::Kind::kCheck && (request.hits || !request.only_weigh)) {
    ++(placed.decision.allowed ? counts_.allowed : counts_.denied);
    counts_.last_decision_us = operation.now.steady_us;
  }
  return placed.decision;
}

bool StandIn::Release(std::string_view limiter, std::string_view key, const IdHash& ticket, Now now) {
  const Operation operation = Begin(now);
  Limiter* holder = registry_.Find(NameForHolds(limiter));
  if (holder == nullptr) return false;
  const auto release = [&](const uint64_t& place) {
    RequestPart part = {.limiter = holder, .key = KeyOfPlace(*holder, place)};
    Execute({.kind = UsageRequest::Kind::kSettle, .ticket = ticket}, {&part, 1}, operation);
    return HasCounted(part);
  };
  const uint64_t hash = holder->Hash(key).hash;
  return std::ranges::any_of(kPlaceKinds, [&](PlaceKind kind) { return release(PlaceOf(hash, kind)); }) ||
         release(kLastPlace);
}

// Steady time jumps when a store has been loaded, so the stand-in goes by the time since boot.
Operation StandIn::Begin(Now now) {
  now.steady_us = clock_.BootTimeUs(now);
  const Operation operation = Operation::Unsaved(now);
  sweeper_.Step(registry_, operation);
  if (now.steady_us < next_drop_us_) return operation;
  next_drop_us_ = now.steady_us + 1'000'000;
  std::vector<Limiter*> idle;
  for (const auto& [id, limiter] : registry_.limiters()) {
    if (limiter->key_count() == 0) idle.push_back(limiter.get());
  }
  for (Limiter* limiter : idle) registry_.Drop(*limiter, operation);
  return operation;
}

RequestPart StandIn::Place(const RequestPart& part, int64_t limit, const Operation& operation) {
  Limiter& limiter = LimiterFor(*part.limiter, limit, operation);
  const uint64_t hash = limiter.Hash(part.key.bytes).hash;
  const auto account_of = [&](const uint64_t& place) {
    return Account(limiter, KeyOfPlace(limiter, place), operation);
  };
  // The key's usage so far is in the first of its places that has any.
  uint64_t used = kLastPlace;
  std::optional<uint64_t> vacant;
  for (const PlaceKind kind : kPlaceKinds) {
    const uint64_t place = PlaceOf(hash, kind);
    if (account_of(place).IsInUse()) {
      used = place;
      break;
    }
    if (!vacant && memory_bytes() < max_bytes_ / 8 * kind.eighths) vacant = place;
  }
  place_ = vacant.value_or(used);
  // Otherwise a key would get another allowance whenever room has come back. Holds stay where their reports look.
  const bool holds = limiter.facts().holds_only;
  if (vacant && !holds && account_of(used).IsInUse()) account_of(place_).Import(account_of(used).Export());
  // It has been decided above whether there may be one more place.
  registry_.memory().set_makes_room(!account_of(place_).IsInUse() || (holds && memory_bytes() < max_bytes_));
  return {
      .limiter = &limiter, .key = KeyOfPlace(limiter, place_), .units = part.units, .limit = limit, .ticketed = holds};
}

Limiter& StandIn::LimiterFor(const Limiter& original, int64_t limit, const Operation& operation) {
  const auto name_with = [&original](int64_t of) { return fmt::format("{} {}", original.name(), of); };
  // Requests may bring any number of limits. Without room, they share the places of the limiter's own.
  const bool is_short = memory_bytes() >= max_bytes_ / 8 * 7;
  if (limit == 0 || (is_short && registry_.Find(name_with(limit)) == nullptr)) limit = original.policy().limit;
  Definition definition = {.name = name_with(limit), .policy = PolicyWithLimit(original.policy(), limit)};
  if (original.facts().holds_only)
    definition = {.name = NameForHolds(original.name()), .policy = PolicyWithLimit(original.policy(), 1)};
  Limiter* limiter = registry_.Find(definition.name);
  if (limiter != nullptr && limiter->policy() == definition.policy) return *limiter;
  if (limiter != nullptr) registry_.Drop(*limiter, operation);
  return *registry_.Create(std::move(definition), operation);
}

}  // namespace hotkv
