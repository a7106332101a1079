#pragma once

#include <cstdint>
#include <random>

namespace hotkv {

// For the hash of keys, which come from strangers.
inline uint64_t RandomSeed() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

}  // namespace hotkv
