#include "limiter/limits/key_limits.h"

#include <algorithm>
#include <utility>

namespace hotkv {
namespace {

int64_t LimitBeneath(const Policy& policy, std::string_view plan_name) {
  const Plan* plan = policy.FindPlan(plan_name);
  return plan != nullptr ? plan->limit : policy.limit;
}

bool DrainAlike(const Policy& a, const Policy& b) {
  return a.limit == b.limit && a.window_ms == b.window_ms && a.rate == b.rate && a.plans == b.plans;
}

}  // namespace

KeyLimit KeyLimits::Of(const Key& key, int64_t now_us) {
  const OverrideRecord* own = overrides_.Find(key);
  const bool own_counts = own != nullptr && !own->HasEnded(now_us);
  const Plans::Named* plan = own_counts ? nullptr : plans_.Find(key);
  KeyLimit found = {plan != nullptr ? plan->second.limit : meter_.policy().limit};
  if (own_counts) found.limit = own->limit;
  if (meter_.drain() == nullptr) return found;
  if (own != nullptr) {
    found.drain = DrainOf(*own, plan != nullptr ? std::string_view(plan->first) : "", now_us);
  } else if (plan != nullptr) {
    found.drain = plan->second.drain;
  }
  return found;
}

OverrideRecord KeyLimits::NewOverride(const Key& key, int64_t limit, int64_t until_us, int64_t now_us) {
  if (meter_.drain() == nullptr) return {.limit = limit, .until_us = until_us};
  const Drain drain = Of(key, now_us).drain.value_or(*meter_.drain()).Changed(meter_.policy(), limit, now_us);
  // An unchanged speed keeps its anchor, which must not lie under a former policy: the speed may have differed there.
  const int64_t since_us = former_policies_.empty() ? 0 : former_policies_.back().until_us;
  const Anchor anchor =
      drain.anchor().time_us < since_us ? Anchor{since_us, drain.At(since_us).femtos} : drain.anchor();
  return {limit, anchor, until_us};
}

void KeyLimits::Define(const Policy& policy, int64_t now_us) {
  const bool drains = meter_.drain() != nullptr;
  if (drains && !overrides_.empty() && !DrainAlike(meter_.policy(), policy)) {
    former_policies_.push_back({meter_.policy(), now_us});
  }
  plans_.Define(policy, [&](size_t place, const Drain* so_far) {
    const int64_t limit = policy.plans[place].limit;
    if (!drains) return Drain();
    return so_far != nullptr ? so_far->Changed(policy, limit, now_us) : Drain(policy, limit, {.time_us = now_us});
  });
}

void KeyLimits::Load(std::span<const Anchor> plan_anchors, std::vector<FormerPolicy> former_policies) {
  const Policy& policy = meter_.policy();
  plans_.Define(policy, [&](size_t place, const Drain* /*so_far*/) {
    if (meter_.drain() == nullptr) return Drain();
    return Drain(policy, policy.plans[place].limit, place < plan_anchors.size() ? plan_anchors[place] : Anchor());
  });
  former_policies_ = meter_.drain() != nullptr ? std::move(former_policies) : std::vector<FormerPolicy>();
  walk_.reset();
}

std::optional<std::pair<std::string, OverrideRecord>> KeyLimits::NextToRewrite(int64_t now_us) {
  if (!walk_) walk_ = {.policies_to_forget = former_policies_.size()};
  const auto next = overrides_.map().lower_bound(walk_->next_key);
  if (next == overrides_.map().end()) {
    former_policies_.erase(former_policies_.begin(),
                           former_policies_.begin() + static_cast<ptrdiff_t>(walk_->policies_to_forget));
    walk_.reset();
    return std::nullopt;
  }
  const auto& [key, own] = *next;
  HOTKV_ASSERT(!own.HasEnded(now_us));
  walk_->next_key = key + '\0';
  return {{key, {own.limit, DrainOf(own, {}, now_us).anchor(), own.until_us}}};
}

Drain KeyLimits::DrainOf(const OverrideRecord& own, std::string_view plan, int64_t now_us) const {
  const int64_t end_us = own.HasEnded(now_us) ? own.until_us : kMaxInteger;
  std::optional<Drain> drain;
  int64_t from_us = own.anchor.time_us;
  const auto follow = [&](const Policy& policy, int64_t until_us) {
    if (until_us <= from_us) return;
    const int64_t limit = from_us < end_us ? own.limit : LimitBeneath(policy, plan);
    drain = drain ? drain->Changed(policy, limit, from_us) : Drain(policy, limit, own.anchor);
    if (from_us < end_us && end_us < until_us) drain = drain->Changed(policy, LimitBeneath(policy, plan), end_us);
    from_us = until_us;
  };
  for (const FormerPolicy& former : former_policies_) follow(former.policy, former.until_us);
  follow(meter_.policy(), kMaxInteger);
  return drain.value();
}

}  // namespace hotkv
