#pragma once

namespace hotkv {

// Starts to load the cache line at an address, which need not be valid.
inline void PrefetchLine(const void* address) {
  __builtin_prefetch(address);
  // GCC 12 finds that a function which only prefetches has no effect, and removes the calls to it.
  asm volatile("");
}

}  // namespace hotkv
