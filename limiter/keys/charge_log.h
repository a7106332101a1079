#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "limiter/base/bytes.h"

namespace hotkv {

struct Charge {
  int64_t time_ms = 0;
  int64_t units = 0;

  bool operator==(const Charge&) const = default;
};

// Times stay below this (about the year 10,000), so that the gap between two takes at most seven bytes.
inline constexpr int64_t kMaxTimeMs = int64_t{1} << 48;

// The charges of one sliding-window key, oldest first, never empty: one heap block with this header and then varints,
// `units (gap units)*`. A typical charge takes three bytes. The holder keeps the newest charge's time.
class ChargeLog {
 public:
  // Keeps the bytes within the header's 16-bit offsets. A window needs at most 2,001 while its policy stands.
  static constexpr size_t kMaxCharges = 4000;

  struct Free {
    void operator()(ChargeLog* log) const { ::operator delete(log); }
  };
  using Owner = std::unique_ptr<ChargeLog, Free>;

  // Times rise strictly, units are above 0, and their sum is within 2^63-1. The block has at least `block_bytes`.
  static Owner From(std::span<const Charge> charges, size_t block_bytes = 0);
  // Puts any charges of such a sum in that form.
  static void Normalise(std::vector<Charge>& charges);
  static bool LeavesAThirdFree(std::span<const Charge> charges, size_t block_bytes);
  // Null if the bytes are not what encoded() gives for a log with these ends.
  static Owner Decode(int64_t oldest_ms, int64_t newest_ms, std::string_view encoded);

  // Both may move the log to another block. Append needs size() < kMaxCharges and a gap above 0.
  static void Append(Owner& log, int64_t gap_ms, int64_t units);
  // Moves the newest charge `gap_ms` later, and adds to it.
  static void MergeIntoNewest(Owner& log, int64_t gap_ms, int64_t units);

  // Takes up to `units` from the newest charges that were made by `latest_ms`, in place, and returns the time of the
  // newest that is left. If none is, units() is 0, and the log is fit only to be freed.
  int64_t TakeBack(int64_t units, int64_t latest_ms, int64_t newest_ms);

  // Needs size() > 1.
  void DropOldest() {
    const char* in = data() + head_;
    units_ -= static_cast<int64_t>(TakeVarint(in));
    oldest_ms_ += static_cast<int64_t>(TakeVarint(in));
    head_ = static_cast<uint16_t>(in - data());
    --size_;
  }

  // Visits charges from the oldest, until `visit` returns false.
  template <typename Visit>
  void ForEach(Visit visit) const {
    const char* in = data() + head_;
    for (int64_t time_ms = oldest_ms_;; time_ms += static_cast<int64_t>(TakeVarint(in))) {
      const auto units = static_cast<int64_t>(TakeVarint(in));
      if (!visit(Charge{.time_ms = time_ms, .units = units}) || in == data() + tail_) return;
    }
  }

  int64_t units() const { return units_; }
  int64_t oldest_ms() const { return oldest_ms_; }
  size_t size() const { return size_; }
  size_t heap_bytes() const { return sizeof(ChargeLog) + capacity_; }
  std::string_view encoded() const { return {data() + head_, data() + tail_}; }

 private:
  ChargeLog() = default;

  static Owner Allocate(size_t bytes);
  static void Write(Owner& log, std::string_view bytes);
  void PushVarint(int64_t value);
  uint64_t PopVarint();

  char* data() { return reinterpret_cast<char*>(this + 1); }
  const char* data() const { return reinterpret_cast<const char*>(this + 1); }

  int64_t units_ = 0;
  int64_t oldest_ms_ = 0;
  uint16_t head_ = 0;
  uint16_t tail_ = 0;
  uint16_t capacity_ = 0;
  uint16_t size_ = 0;
};

}  // namespace hotkv
