// What keeps a rule or one of its limiters from deciding, and what is done about it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "limiter/events/event.h"

namespace hotkv::rules {

enum class OnError : uint8_t {
  // As kAllow, but a limiter that is full or unavailable is replaced by its stand-in.
  kApproximate,
  // What cannot decide is left out, and the rest counts.
  kAllow,
  kDeny,
};

enum class Fault : uint8_t {
  kNone,
  // Of a whole rule: the proxy did not tell.
  kNoMethod,
  kNoPath,
  kNoHost,
  // Of one limiter.
  kNoLimiter,
  kUnsuitableLimiter,
  kFull,
  // Its store or its shard gives no answer.
  kUnavailable,
  // The request has more limits than can be charged together.
  kTooManyLimits,
};

constexpr RefusalCause CauseOf(Fault fault) {
  return fault == Fault::kFull ? RefusalCause::kFull : RefusalCause::kError;
}

// One of a request's parts, on which its limiter has not decided.
struct PartFault {
  size_t part = 0;
  Fault fault = Fault::kNone;
  // Its kind, then the cause.
  std::string error{};
  // The part has the stand-in's decision. Otherwise it has none.
  bool approximated = false;
};

}  // namespace hotkv::rules
