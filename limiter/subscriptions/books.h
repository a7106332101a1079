// A key's grants, and what they have paid. They stay in their stored form, which takes a third of the room.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <memory>
#include <string_view>

#include "limiter/algorithms/calendar.h"
#include "limiter/base/bytes.h"
#include "limiter/base/numbers.h"
#include "limiter/base/prefetch.h"

namespace hotkv {

inline constexpr int64_t kMaxLiveGrants = 1000;
// With those that are only remembered.
inline constexpr size_t kMaxGrants = 20'000;
inline constexpr int64_t kGrantMemoryMs = int64_t{400} * 86'400'000;

// What a key has under one mark beside its units.
struct PeriodNote {
  uint64_t mark = 0;
  int64_t paid = 0;
  int64_t unpaid = 0;
  // Only a former mark has it.
  Span span{};
};

struct Grant {
  struct Payment {
    uint64_t mark;
    int64_t units;
  };

  int64_t left() const { return std::max<int64_t>(0, units - spent); }
  int64_t end_ms() const { return until_ms != 0 ? until_ms : kMaxInteger; }
  bool IsLive(int64_t now_ms) const { return left() > 0 && now_ms < end_ms(); }
  // For one that is not live.
  int64_t idle_since_ms() const { return stopped_ms != 0 ? stopped_ms : until_ms; }
  // The order of spending.
  auto rank() const { return std::pair(end_ms(), serial); }

  // Borrowed.
  std::string_view id;
  // Rises in the order in which the key's grants were made.
  int64_t serial = 0;
  int64_t units = 0;
  int64_t spent = 0;
  // 0 for no end.
  int64_t until_ms = 0;
  // When a change left it not live, or 0.
  int64_t stopped_ms = 0;
  // Under its latest marks, oldest first. Only those of the current period can be refunded.
  absl::InlinedVector<Payment, 1> payments{};
  // The bytes that followed it when it was read.
  size_t bytes_after = 0;
};

// One key's books, as far as they have been read. They borrow from the bytes, which may be damaged: reading then stops.
class Books {
 public:
  Books() = default;
  // Reads the notes, and the grants that have something left.
  void Read(std::string_view bytes);
  // Reads the other grants too.
  void ReadRest() { ReadGrants(/*all=*/true); }
  bool ok() const { return in_.ok(); }

  // If there is none, the first gives an empty one, and the second adds it.
  PeriodNote NoteAt(uint64_t mark) const;
  PeriodNote& NoteOf(uint64_t mark);
  // Puts the grants in the order that Read expects.
  void Sort();

  using Bytes = absl::InlinedVector<char, 256>;
  // The notes that say anything, and the first `count` grants. With nothing at all there are no bytes.
  Bytes Encode(size_t count) const;
  size_t unread_bytes() const { return in_.remaining(); }

  absl::InlinedVector<PeriodNote, 2> notes;
  // Those with something left in the order of spending, and then the others.
  absl::InlinedVector<Grant, 2> grants;

 private:
  void ReadGrants(bool all);

  ByteReader in_{{}};
};

// The bytes of one key's books, behind one pointer.
class StoredBooks {
 public:
  std::string_view view() const { return data_ ? std::string_view(&data_[sizeof(uint32_t)], size()) : ""; }
  size_t heap_bytes() const { return data_ ? DivideRoundingUp<size_t>(sizeof(uint32_t) + size(), 16) * 16 : 0; }
  void PrefetchHeap() const {
    PrefetchLine(data_.get());
    PrefetchLine(data_.get() + 47);
  }
  // Replaces all but the last `kept` bytes, or all if it has fewer.
  void Splice(std::string_view start, size_t kept);

 private:
  size_t size() const {
    uint32_t size = 0;
    std::memcpy(&size, data_.get(), sizeof size);
    return size;
  }

  std::unique_ptr<char[]> data_;
};

}  // namespace hotkv
