// What a limiter keeps beside its keys' usage. A record that lapses does so by time alone, so that is never logged.
#pragma once

#include <compare>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string_view>

#include "limiter/algorithms/calendar.h"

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
  enum class Kind : uint8_t {
    kReceipt = 1,
    kHold = 2,
    kEndOfHold = 3,
    kEndOfAllHolds = 4,
    kBan = 5,
    kEndOfBans = 6,
    kClosedUsage = 7,
    kAssignment = 8,
    // The key has gone cold, and memory forgets it.
    kMovedOut = 9,
    // The limit and the plan with which a period ended for the key, and its usage there unless that is 0.
    kClosedPeriod = 10,
    // A Schedule.
    kAnchor = 11,
    // Its bytes replace the key's Books, but for as many at their end as it has units.
    kBooks = 12,
    // The key's usage under all marks goes.
    kEndOfUsage = 13,
    // Only dumps have these two, which are parts of the books.
    kGrant = 14,
    kUnpaid = 15,
    // As kAssignment, for a plan that a request has named. It gives way to one, and ends once the key is idle.
    kRequestedPlan = 16,
    // Its bytes say what copies from other limiters have brought the key. Without any, it ends.
    kCopyNotes = 17,
  };

  Kind kind = Kind::kReceipt;
  // Of a hold, or of the one that ends.
  IdHash id{};
  // Only a receipt's may be negative. A ban has the number of the key's bans here, itself included.
  int64_t units = 0;
  // In steady time. The record has lapsed from this moment on; for a ban, that is when the key is forgiven.
  int64_t until_us = 0;
  // When the key may go ahead: the end of a ban, or of the wait of a paced check. 0 if the check had none.
  int64_t turn_us = 0;
  // The mark of a closed period, or the limiter's ban_epoch at the start of a ban.
  int64_t era = 0;
  // Of an assignment or a kClosedPeriod, and borrowed. An assignment without one takes the key off its plan.
  std::string_view plan{};
  // Of a kClosedPeriod. Only a dump may leave it out.
  std::optional<int64_t> limit{};
  Span span{};
  // Borrowed.
  std::string_view bytes{};

  bool is_of_plan() const { return kind == Kind::kAssignment || kind == Kind::kRequestedPlan; }
  bool is_of_period() const { return kind == Kind::kClosedUsage || kind == Kind::kClosedPeriod; }
  bool operator==(const SideRecord&) const = default;
};

using SideVisitor = std::function<void(std::string_view key, const SideRecord& record)>;

// The live holds of one key.
struct Held {
  int64_t units = 0;
  int64_t count = 0;
  // The wait until the next one lapses, rounded up.
  int64_t next_lapse_ms = 0;
};

}  // namespace hotkv
