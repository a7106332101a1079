// Counting hits as Envoy's rate limit service does, for the gRPC port and for RATELIMIT.HITS.
#pragma once

#include <span>

#include "limiter/requests/request.h"

namespace hotkv {

// There are up to kMaxParts, which may name the same limiter and key. A part's units are its hits: negative ones are
// given back, and 0 asks whether a unit is left. A part that finds no room fails the request only if no other part
// refuses it, so that a flood of new keys lifts no limit.
//
// A part's failure says why its hits were not counted, or for hits of 0 or less, why any would not be. In its decision,
// `remaining` is 0 if the hits did not fit, even in a shadow. `reset_ms` is until the period ends. Without periods, it
// is until the hits would fit if they were refused, and else until nothing is in use.
[[nodiscard]] RequestResult CountHits(Charging charging, std::span<RequestPart> parts, const Operation& operation);

}  // namespace hotkv
