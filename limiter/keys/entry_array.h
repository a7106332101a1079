#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <string_view>
#include <utility>

#include "limiter/keys/stored_key.h"

namespace hotkv {

// `Value` may own memory, which it then reports as heap_bytes(). `OwnedKey` is a StoredKey, or a plain value that is
// made from a key's bytes.
template <typename Value, typename OwnedKey = StoredKey>
struct TableEntry {
  Value value;
  OwnedKey key;

  size_t value_heap_bytes() const {
    if constexpr (requires { value.heap_bytes(); }) return value.heap_bytes();
    return 0;
  }
};

// Entries side by side, in room that is fixed when it is made. Each is followed by the same number of extra bytes, for
// its key. So where most keys are long, they need no allocation of their own, and no further miss of the cache.
template <typename Entry>
class EntryArray {
 public:
  EntryArray() = default;
  EntryArray(size_t capacity, size_t extra)
      : room_(capacity > 0 ? std::make_unique_for_overwrite<char[]>(capacity * (sizeof(Entry) + extra)) : nullptr),
        capacity_(static_cast<uint32_t>(capacity)),
        stride_(static_cast<uint32_t>(sizeof(Entry) + extra)) {}
  EntryArray(EntryArray&& other) noexcept { *this = std::move(other); }
  EntryArray& operator=(EntryArray&& other) noexcept {
    std::swap(room_, other.room_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(stride_, other.stride_);
    std::swap(key_heap_bytes_, other.key_heap_bytes_);
    return *this;
  }
  ~EntryArray() {
    for (size_t i = 0; i < size_; ++i) std::destroy_at(&(*this)[i]);
  }

  Entry& operator[](size_t position) const { return *std::launder(reinterpret_cast<Entry*>(PlaceOf(position))); }
  // Where an entry starts, or would start.
  char* PlaceOf(size_t position) const { return room_.get() + (position * stride_); }
  size_t PositionOf(const Entry& entry) const {
    return static_cast<uint32_t>(reinterpret_cast<const char*>(&entry) - room_.get()) / stride_;
  }

  // There is room for both. A new entry's value starts as Value().
  Entry& Append(std::string_view key) { return Count(Make(size_, key)); }
  Entry& Append(Entry&& entry) { return Count(Make(size_, std::move(entry.key), std::move(entry.value))); }
  // The last entry takes the place of the erased one.
  void Erase(size_t position);

  // Comes before the entries move to other arrays, and returns the extra bytes that those should have. It puts the keys
  // that will not fit there on the heap, so that no move can fail.
  size_t PrepareToMove();

  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  size_t stride() const { return stride_; }
  // With the keys that are on the heap, and without what values own.
  size_t bytes() const { return (size_t{capacity_} * stride_) + key_heap_bytes_; }

 private:
  using Value = decltype(Entry::value);
  using OwnedKey = decltype(Entry::key);
  static constexpr bool kKeysVary = std::same_as<OwnedKey, StoredKey>;
  static_assert(alignof(Entry) <= StoredKey::kExtraStep);

  size_t extra() const { return stride_ - sizeof(Entry); }
  template <typename KeySource, typename... ValueSource>
  Entry& Make(size_t position, KeySource&& key, ValueSource&&... value) {
    if constexpr (kKeysVary) {
      return *new (PlaceOf(position))
          Entry{Value{std::forward<ValueSource>(value)...}, {std::forward<KeySource>(key), extra()}};
    } else {
      return *new (PlaceOf(position)) Entry{Value{std::forward<ValueSource>(value)...}, OwnedKey(key)};
    }
  }
  Entry& Count(Entry& entry) {
    ++size_;
    key_heap_bytes_ += static_cast<uint32_t>(entry.key.heap_bytes());
    return entry;
  }

  std::unique_ptr<char[]> room_;
  uint32_t size_ = 0;
  uint32_t capacity_ = 0;
  uint32_t stride_ = sizeof(Entry);
  uint32_t key_heap_bytes_ = 0;
};

template <typename Entry>
void EntryArray<Entry>::Erase(size_t position) {
  key_heap_bytes_ -= static_cast<uint32_t>((*this)[position].key.heap_bytes());
  std::destroy_at(&(*this)[position]);
  if (position == --size_) return;
  Entry& last = (*this)[size_];
  Make(position, std::move(last.key), std::move(last.value));
  std::destroy_at(&last);
}

template <typename Entry>
size_t EntryArray<Entry>::PrepareToMove() {
  if (extra() == 0 && key_heap_bytes_ == 0) return 0;
  const size_t best = BestExtraFor(size_, [this](size_t i) { return (*this)[i].key.view().size(); });
  if constexpr (kKeysVary) {
    for (size_t i = 0; best < extra() && i < size_; ++i) {
      StoredKey& key = (*this)[i].key;
      const size_t before = key.heap_bytes();
      key.FitInto(best);
      key_heap_bytes_ += static_cast<uint32_t>(key.heap_bytes() - before);
    }
  }
  return best;
}

}  // namespace hotkv
