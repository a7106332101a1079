// Counting hits as Envoy's rate limit service does, for the gRPC port and for RATELIMIT.HITS.
#pragma once

#include <set>
#include <span>

#include "limiter/requests/request.h"

namespace hotkv {

inline constexpr size_t kMaxHitParts = 8192;

// Whether a call is refused, by what its parts have come to.
class CallVerdict {
 public:
  void Add(const HitRole& role, bool allowed) {
    if (!role.quota) {
      is_over_limit_ |= !allowed;
      return;
    }
    quotas_.insert(role.descriptor);
    if (!allowed) spent_quotas_.insert(role.descriptor);
  }
  bool refuses(bool has_other_quota = false) const {
    return is_over_limit_ || (!has_other_quota && !quotas_.empty() && spent_quotas_.size() == quotas_.size());
  }

 private:
  bool is_over_limit_ = false;
  std::set<uint16_t> quotas_;
  std::set<uint16_t> spent_quotas_;
};

// The parts may name the same limiter and key. A part's units are its hits: negative ones are given back, and 0 asks
// whether a unit is left. Hits that do not fit use up what their key had left, because Envoy may be reporting work that
// is already done. A part that finds no room fails the request only if no other part refuses it, so that a flood of new
// keys lifts no limit.
//
// A part's failure says why its hits were not counted, or for hits of 0 or less, why any would not be. In its decision,
// `remaining` is 0 if the hits did not fit, even in a shadow. `reset_ms` is until the period ends. Without periods, it
// is until the hits would fit if they were refused, and else until nothing is in use.
[[nodiscard]] RequestResult CountHits(const UsageRequest& request, std::span<RequestPart> parts,
                                      const Operation& operation);

}  // namespace hotkv
