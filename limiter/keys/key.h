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

// A key's bytes, owned, in 24 bytes: up to 23 inline, and more on the heap.
class StoredKey {
 public:
  explicit StoredKey(std::string_view key) {
    if (key.size() <= kInlineBytes) {
      PutBytes(bytes_.data(), key);
      size_ = static_cast<uint8_t>(key.size());
      return;
    }
    const Heap heap = {.data = new char[key.size()], .size = key.size()};
    PutBytes(heap.data, key);
    std::memcpy(bytes_.data(), &heap, sizeof heap);
    size_ = kOnHeap;
  }
  StoredKey(StoredKey&& other) noexcept : bytes_(other.bytes_), size_(std::exchange(other.size_, 0)) {}
  StoredKey& operator=(StoredKey&& other) noexcept {
    std::swap(bytes_, other.bytes_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~StoredKey() {
    if (size_ == kOnHeap) delete[] heap().data;
  }

  std::string_view view() const {
    return size_ == kOnHeap ? std::string_view(heap().data, heap().size) : std::string_view(bytes_.data(), size_);
  }
  size_t heap_bytes() const { return size_ == kOnHeap ? (heap().size + 15) / 16 * 16 : 0; }

 private:
  static constexpr size_t kInlineBytes = 23;
  static constexpr uint8_t kOnHeap = 0xFF;

  struct Heap {
    char* data;
    size_t size;
  };
  Heap heap() const {
    Heap heap{};
    std::memcpy(&heap, bytes_.data(), sizeof heap);
    return heap;
  }

  std::array<char, kInlineBytes> bytes_{};
  uint8_t size_ = 0;
};

}  // namespace hotkv
