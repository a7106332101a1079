// What a limiter keeps beside its keys' usage. Each record has a deadline, and lapses by time alone.
#pragma once

#include <compare>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace hotkv {

inline constexpr size_t kMaxIdBytes = 128;

// Stands for a key and an id together, whatever their lengths.
struct IdHash {
  static constexpr size_t kBytes = 16;

  uint64_t low = 0;
  uint64_t high = 0;

  IdHash() = default;
  // They are kBytes.
  explicit IdHash(std::string_view bytes) {
    std::memcpy(&low, bytes.data(), sizeof low);
    std::memcpy(&high, bytes.data() + sizeof low, sizeof high);
  }
  // The hash is stored, so the function is part of the formats.
  static IdHash Of(std::string_view key, std::string_view id, uint64_t seed);

  std::string_view view() const { return {reinterpret_cast<const char*>(this), kBytes}; }
  static size_t heap_bytes() { return 0; }
  auto operator<=>(const IdHash&) const = default;
};

// The one form in which a side record travels: in the journal, in a page, to a replica, and in a dump. It goes with a
// key. A receipt has no other use for one, and goes with the bytes of its IdHash instead.
struct SideRecord {
  // The values are stored.
  enum class Kind : uint8_t { kReceipt = 1, kHold = 2, kEndOfHold = 3, kEndOfAllHolds = 4 };

  Kind kind = Kind::kReceipt;
  // Of a hold, or of the one that ends.
  IdHash id{};
  // A receipt's may be negative.
  int64_t units = 0;
  // In steady time. The record has lapsed from this moment on.
  int64_t until_us = 0;
  // When the wait of a paced check ends; 0 if it had none.
  int64_t turn_us = 0;

  bool operator==(const SideRecord&) const = default;
};

// The live holds of one key.
struct Held {
  int64_t units = 0;
  int64_t count = 0;
  // The wait until the next one lapses, rounded up.
  int64_t next_lapse_ms = 0;
};

}  // namespace hotkv
