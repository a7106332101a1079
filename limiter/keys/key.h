#pragma once

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "limiter/bytes.h"

namespace hotkv {

// A key's bytes, borrowed, with their hash.
struct Key {
  std::string_view bytes;
  uint64_t hash = 0;
};

// Stored pages are cut by this hash, so the function is part of the store's format.
inline Key HashKey(std::string_view bytes, uint64_t seed) {
  return {.bytes = bytes, .hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed)};
}

// A key's bytes, owned, in 24 bytes: up to 23 inline, and more on the heap. Its spare bits hold the key's warmth, which
// tells how often it has been used lately, and decides which keys go cold. Warmth is no part of its value.
class StoredKey {
 public:
  explicit StoredKey(std::string_view key) {
    if (key.size() <= kInlineBytes) {
      PutBytes(bytes_.data(), key);
      size_and_warmth_ = static_cast<uint8_t>(key.size());
      return;
    }
    const Heap heap = {.data = new char[key.size()], .size = key.size()};
    PutBytes(heap.data, key);
    std::memcpy(bytes_.data(), &heap, sizeof heap);
    size_and_warmth_ = kOnHeap;
  }
  StoredKey(StoredKey&& other) noexcept
      : bytes_(other.bytes_), size_and_warmth_(std::exchange(other.size_and_warmth_, 0)) {}
  StoredKey& operator=(StoredKey&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(size_and_warmth_, other.size_and_warmth_);
    return *this;
  }
  ~StoredKey() {
    if (size() == kOnHeap) delete[] heap().data;
  }

  std::string_view view() const {
    return size() == kOnHeap ? std::string_view(heap().data, heap().size) : std::string_view(bytes_.data(), size());
  }
  size_t heap_bytes() const { return size() == kOnHeap ? (heap().size + 15) / 16 * 16 : 0; }

  bool is_warm() const { return warmth() > 0 && warmth() != kUnused; }
  void Warm() {
    if (warmth() != kMostWarmth) set_warmth(warmth() == kUnused ? 0 : warmth() + 1);
  }
  void Cool() { set_warmth(is_warm() ? warmth() - 1 : 0); }
  // For a key that was fetched for a request. As with a new key, that first use gives it no warmth.
  void ExpectFirstUse() { set_warmth(kUnused); }

 private:
  static constexpr size_t kInlineBytes = 23;
  static constexpr int kSizeBits = 5;
  static constexpr uint8_t kOnHeap = (1 << kSizeBits) - 1;
  static constexpr int kMostWarmth = 3;
  static constexpr int kUnused = 7;

  struct Heap {
    char* data;
    size_t size;
  };
  size_t size() const { return size_and_warmth_ & kOnHeap; }
  int warmth() const { return size_and_warmth_ >> kSizeBits; }
  void set_warmth(int warmth) {
    size_and_warmth_ = static_cast<uint8_t>((size_and_warmth_ & kOnHeap) | (warmth << kSizeBits));
  }
  Heap heap() const {
    Heap heap{};
    std::memcpy(&heap, bytes_.data(), sizeof heap);
    return heap;
  }

  std::array<char, kInlineBytes> bytes_{};
  uint8_t size_and_warmth_ = 0;
};

}  // namespace hotkv
