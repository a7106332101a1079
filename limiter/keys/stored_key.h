#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "limiter/base/bytes.h"
#include "limiter/base/numbers.h"

namespace hotkv {

// A key's bytes, owned. Up to 15 stand in the object itself. Its owner may lend it `extra` bytes that directly follow
// it, and a key that fits neither is on the heap.
//
// It also has the key's warmth, which tells how often the key has been used lately, and decides which keys go cold.
class StoredKey {
 public:
  // Extra bytes come in these steps, which keep entries aligned.
  static constexpr size_t kExtraStep = 8;
  static constexpr size_t kMostExtra = 14 * kExtraStep;

  // The fewest extra bytes that keep a key of this size off the heap. It may be more than kMostExtra.
  static size_t ExtraFor(size_t size) {
    return size <= kOwnBytes ? 0 : DivideRoundingUp(1 + size - kOwnBytes, kExtraStep) * kExtraStep;
  }
  // What a key of this size takes if it is on the heap.
  static size_t HeapBytesFor(size_t size) { return DivideRoundingUp<size_t>(size, 16) * 16; }

  StoredKey(std::string_view key, size_t extra) { Store(key, extra); }
  // The other key is on the heap, or fits here. So this allocates nothing.
  StoredKey(StoredKey&& other, size_t extra) : head_(other.head_) {
    if (form() <= kOwnBytes || (form() == kOnHeap && ExtraFor(other.view().size()) > extra)) {
      bytes_ = other.bytes_;
      other.head_ = 0;
    } else {
      Store(other.view(), extra);
    }
  }
  StoredKey(const StoredKey&) = delete;
  StoredKey& operator=(const StoredKey&) = delete;
  ~StoredKey() {
    if (form() == kOnHeap) delete[] heap().data;
  }

  std::string_view view() const {
    if (form() <= kOwnBytes) return {bytes_.data(), form()};
    if (form() == kOnHeap) return {heap().data, heap().size};
    return {bytes_.data() + 1, static_cast<uint8_t>(bytes_.front())};
  }
  size_t heap_bytes() const { return form() == kOnHeap ? HeapBytesFor(heap().size) : 0; }

  // Moves to the heap unless it fits.
  void FitInto(size_t extra) {
    if (form() == kInExtra && ExtraFor(view().size()) > extra) Store(view(), extra);
  }

  bool is_warm() const { return warmth() > 0; }
  void Warm() { SetHead(form(), std::min(warmth() + 1, kMostWarmth)); }
  void Cool() { SetHead(form(), std::max(warmth() - 1, 0)); }
  // For a key that was fetched for a request. As with a new key, that first use gives it no warmth.
  void ExpectFirstUse() { SetHead(form(), -1); }

 private:
  static constexpr size_t kOwnBytes = 15;
  // A form is the size of a short key, or one of these. A key in the extra bytes follows its size.
  static constexpr size_t kInExtra = 16;
  static constexpr size_t kOnHeap = 17;
  static constexpr int kFormBits = 5;
  static constexpr int kMostWarmth = 3;
  static_assert(kOwnBytes + kMostExtra <= UINT8_MAX);

  struct [[gnu::packed]] Heap {
    char* data;
    uint32_t size;
  };
  Heap heap() const {
    Heap heap{};
    std::memcpy(&heap, bytes_.data(), sizeof heap);
    return heap;
  }
  size_t form() const { return static_cast<size_t>(head_ & ((1 << kFormBits) - 1)); }
  int warmth() const { return head_ >> kFormBits; }
  void SetHead(size_t form, int warmth) {
    head_ = static_cast<int8_t>((warmth * (1 << kFormBits)) + static_cast<int>(form));
  }

  void Store(std::string_view key, size_t extra) {
    // Not through `bytes_`, whose end the compiler would take for the end of the room.
    char* room = reinterpret_cast<char*>(this) + offsetof(StoredKey, bytes_);
    if (key.size() <= kOwnBytes) {
      PutBytes(room, key);
      SetHead(key.size(), warmth());
    } else if (ExtraFor(key.size()) <= extra) {
      *room = static_cast<char>(key.size());
      PutBytes(room + 1, key);
      SetHead(kInExtra, warmth());
    } else {
      const Heap heap = {.data = new char[key.size()], .size = static_cast<uint32_t>(key.size())};
      PutBytes(heap.data, key);
      std::memcpy(room, &heap, sizeof heap);
      SetHead(kOnHeap, warmth());
    }
  }

  // The warmth, above the form.
  int8_t head_ = 0;
  // Last, so that the extra bytes continue it.
  std::array<char, kOwnBytes> bytes_{};
};

// The extra bytes with which `count` keys would take the least memory. `size_of` gives each one's size.
size_t BestExtraFor(size_t count, auto size_of) {
  // For each step, the heap that it saves over the step before.
  constexpr size_t kStep = StoredKey::kExtraStep;
  std::array<size_t, (StoredKey::kMostExtra / kStep) + 1> heap_saved{};
  for (size_t i = 0; i < count; ++i) {
    const size_t size = size_of(i);
    const size_t step = StoredKey::ExtraFor(size) / kStep;
    if (step < heap_saved.size()) heap_saved[step] += StoredKey::HeapBytesFor(size);
  }
  size_t best = 0;
  size_t saved_over_best = 0;
  for (size_t step = 1; step < heap_saved.size(); ++step) {
    saved_over_best += heap_saved[step];
    if (saved_over_best <= (step - best) * kStep * count) continue;
    best = step;
    saved_over_best = 0;
  }
  return best * kStep;
}

}  // namespace hotkv
