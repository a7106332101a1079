#include "limiter/events/refusal_sums.h"

#include <algorithm>
#include <utility>

#include "limiter/base/numbers.h"
#include "limiter/keys/key.h"

namespace hotkv {

// Every refusal of a flood comes here.
[[gnu::flatten]] void RefusalSums::Add(std::string_view limiter, std::string_view key, const Refusal& refusal,
                                       int64_t now_ms) {
  Kind kind = {refusal.cause, refusal.shadow, refusal.has_limiter};
  if (refusal.origin != nullptr) {
    kind.gate = refusal.origin->gate;
    kind.rule = refusal.origin->rule;
  }
  Event& sum = Find(limiter, &key, kind);
  if (sum.requests++ == 0) sum.first_ms = now_ms;
  sum.units = SaturatingAdd(sum.units, refusal.cost);
  sum.last_ms = now_ms;
  sum.cost = refusal.cost;
  sum.used = refusal.used;
  sum.limit = refusal.limit;
}

void RefusalSums::Add(const Event& sum) {
  Event& own = Find(sum);
  own.first_ms = own.requests == 0 ? sum.first_ms : std::min(own.first_ms, sum.first_ms);
  // Far below where the count of single refusals could overflow.
  own.requests = std::min(SaturatingAdd(own.requests, sum.requests), kMaxInteger / 2);
  own.units = SaturatingAdd(own.units, sum.units);
  if (sum.last_ms < own.last_ms) return;
  own.last_ms = sum.last_ms;
  own.cost = sum.cost;
  own.used = sum.used;
  own.limit = sum.limit;
}

void RefusalSums::Replace(const Event& sum) {
  Event& own = Find(sum);
  own.requests = own.units = own.last_ms = 0;
  Add(sum);
}

void RefusalSums::Visit(const Visitor& visit) const {
  for (const Sum& sum : sums_) visit(sum.event);
}

void RefusalSums::VisitChanged(const Visitor& visit) {
  for (Sum& sum : sums_) {
    if (std::exchange(sum.visited_requests, sum.event.requests) != sum.event.requests) visit(sum.event);
  }
}

void RefusalSums::Clear() {
  sums_.clear();
  limiters_.clear();
  texts_.clear();
  last_ = nullptr;
  bytes_ = 0;
  may_be_named_.reset();
}

Event& RefusalSums::Find(const Event& sum) {
  return Find(sum.limiter, sum.key ? &*sum.key : nullptr, {sum.cause, sum.shadow, sum.has_limiter, sum.gate, sum.rule});
}

Event& RefusalSums::Find(std::string_view limiter, const std::string_view* key, const Kind& kind) {
  if (last_ == nullptr || !SameBytes(last_->name, limiter)) FindLimiter(limiter);
  Sum** first = &last_->rest;
  if (key != nullptr) {
    auto& named = last_->named;
    const uint64_t hash = HashKey(*key, seed_).hash;
    auto may_be_named = may_be_named_[hash % may_be_named_.size()];
    if (const auto found = may_be_named ? named.find(hash) : named.end(); found != named.end()) {
      first = &found->second;
    } else if (named.size() < kMostKeysPerLimiter && bytes_ < kMostBytes) {
      first = &named[hash];
      may_be_named = true;
    } else {
      key = nullptr;
    }
  }
  for (Sum* sum = *first; sum != nullptr; sum = sum->next) {
    Event& of = sum->event;
    if (of.cause == kind.cause && of.shadow == kind.shadow && of.has_limiter == kind.has_limiter &&
        of.gate == kind.gate && of.rule == kind.rule) {
      return of;
    }
  }
  return Begin(*first, key, kind);
}

void RefusalSums::FindLimiter(std::string_view name) {
  auto found = limiters_.find(name);
  if (found == limiters_.end()) {
    name = Keep(name);
    found = limiters_.emplace(name, OfLimiter{name}).first;
  }
  last_ = &found->second;
}

Event& RefusalSums::Begin(Sum*& first, const std::string_view* key, const Kind& kind) {
  constexpr size_t kNodeBytes = 64;
  bytes_ += sizeof(Sum) + kNodeBytes;
  const Event event = {.limiter = last_->name,
                       .has_limiter = kind.has_limiter,
                       .key = key != nullptr ? std::optional(Keep(*key)) : std::nullopt,
                       .shadow = kind.shadow,
                       .cause = kind.cause,
                       .gate = Keep(kind.gate),
                       .rule = Keep(kind.rule)};
  first = &sums_.emplace_back(Sum{event, first});
  return first->event;
}

std::string_view RefusalSums::Keep(std::string_view text) {
  if (text.empty()) return {};
  bytes_ += sizeof(std::string) + text.size();
  return texts_.emplace_front(text);
}

}  // namespace hotkv
