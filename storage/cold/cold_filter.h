#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>

#include "limiter/base/numbers.h"
#include "limiter/base/prefetch.h"
#include "limiter/policy/definition.h"

namespace hotkv {

// A Bloom filter of the keys that have a cold row, of all limiters. Each key's bits lie in one cache line.
//
// It is not RocksDB's, since that takes no key once it is built.
class ColdFilter {
 public:
  // With so many, it lets about one in a hundred other keys through.
  static constexpr size_t kBitsPerKey = 10;

  // Keys leave memory and are scanned in the order of their hashes. This keeps that order, and so saves cache misses.
  static uint64_t PlaceOf(LimiterId id, uint64_t hash) { return hash + (id * kGoldenRatio); }

  // By calloc, whose pages are cleared when they are first used, and not all in one long pause.
  explicit ColdFilter(size_t bytes)
      : size_(bytes / sizeof(Block)), blocks_(static_cast<Block*>(std::calloc(size_, sizeof(Block))), &std::free) {
    if (!blocks_) throw std::bad_alloc();
  }

  void Add(uint64_t place) {
    if (MayHave(place)) return;
    ForEachBit(place, [](uint64_t& word, uint64_t bit) { word |= bit; });
    ++keys_;
  }
  bool MayHave(uint64_t place) const {
    uint64_t lacking = 0;
    ForEachBit(place, [&lacking](uint64_t word, uint64_t bit) { lacking |= ~word & bit; });
    return lacking == 0;
  }
  void Prefetch(uint64_t place) const { PrefetchLine(&BlockOf(place)); }

  size_t bytes() const { return size_ * sizeof(Block); }
  // About how many different ones were added.
  size_t keys() const { return keys_; }
  bool full() const { return keys_ > bytes() * 8 / kBitsPerKey; }

 private:
  using Block = std::array<uint64_t, 8>;
  static constexpr uint64_t kGoldenRatio = 0x9E37'79B9'7F4A'7C15;

  Block& BlockOf(uint64_t place) const { return blocks_.get()[static_cast<size_t>((Uint128{place} * size_) >> 64)]; }
  void ForEachBit(uint64_t place, auto use) const {
    Block& block = BlockOf(place);
    uint64_t bits = place * kGoldenRatio;
    for (int i = 0; i < 5; ++i, bits <<= 9) use(block[bits >> 61], uint64_t{1} << ((bits >> 55) & 63));
  }

  size_t size_;
  std::unique_ptr<Block, decltype(&std::free)> blocks_;
  size_t keys_ = 0;
};

}  // namespace hotkv
