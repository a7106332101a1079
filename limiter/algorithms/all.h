#pragma once

#include <variant>

#include "limiter/algorithms/bucket.h"
#include "limiter/algorithms/concurrency.h"
#include "limiter/algorithms/fixed_window.h"
#include "limiter/algorithms/sliding_window.h"
#include "limiter/algorithms/throttle.h"

namespace hotkv {

template <IsAlgorithm... Algorithms>
using OneOfAlgorithms = std::variant<Algorithms...>;

// An algorithm's place in this list is stored, so a new one goes at the end.
using AnyAlgorithm = OneOfAlgorithms<SlidingWindow, TokenBucket, LeakyBucket, FixedWindow, Concurrency, Throttle>;

}  // namespace hotkv
