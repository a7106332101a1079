#pragma once

#include <cstddef>
#include <cstdint>

namespace hotkv {

// What the sockets of one way in add to INFO and the metrics.
struct NetworkUsage {
  uint64_t bytes_in = 0;
  uint64_t bytes_out = 0;
  uint64_t dropped = 0;
  uint64_t evicted = 0;
  size_t buffered_bytes = 0;
};

}  // namespace hotkv
