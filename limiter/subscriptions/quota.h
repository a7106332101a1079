#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>
#include <optional>
#include <string_view>

#include "limiter/limiter.h"
#include "limiter/subscriptions/books.h"

namespace hotkv {

// The gauge of a key that may have periods of its own. It has been told what is in use.
class QuotaGauge : public PeriodGauge {
 public:
  struct Reading {
    uint64_t mark = 0;
    int64_t end_ms = 0;
    int64_t used = 0;
    // The part of it that is under the mark.
    int64_t marked = 0;
  };

  QuotaGauge(const Periods& periods, const Now& now, const Reading& reading)
      : PeriodGauge(periods, now), reading_(reading), wait_ms_(reading.end_ms - now.wall_ms()) {}

  bool IsOfPastNumber(const KeyState& state) const { return state.high() != reading_.mark; }
  int64_t Used(const KeyState& /*state*/) const { return reading_.used; }
  int64_t WaitUntilAtMost(const KeyState& /*state*/, int64_t /*units*/) const { return wait_ms_; }
  void Add(KeyState& state, int64_t units, const KeyLog& log, const MemoryMeter& /*memory*/) const {
    state = KeyState(reading_.mark, static_cast<uint64_t>(reading_.marked + units));
    log.SetState(state);
  }

 private:
  Reading reading_;
  int64_t wait_ms_;
};

// The current period of one key of a fixed window, with its credits. docs/commands.md has the rules. It is for one
// operation, and must not be used after it has changed the key.
class Quota {
 public:
  // What the key's limit is to a decision.
  struct Limit {
    int64_t units = 0;
    // Otherwise a limit of 0 leaves the key its credits.
    bool blocks = false;
  };

  Quota(Limiter& limiter, const Key& key, const Operation& operation);

  // As those of decide.h.
  Decision Decide(Limit limit, int64_t cost, const Held& held = {}, int64_t replaced = 0) const;
  LongDecision WithWaits(Limit limit, const Decision& decision, int64_t held) const;

  Entry* entry() const { return entry_; }
  QuotaGauge gauge() const { return {periods_, operation_.now, reading_}; }
  uint64_t mark() const { return reading_.mark; }
  int64_t used() const { return reading_.used; }
  int64_t credits() const { return credits_; }
  int64_t IncludedRoom(int64_t limit) const { return std::max<int64_t>(0, limit - (used() - paid_)); }
  bool IsCurrent(uint64_t mark) const { return mark == reading_.mark || std::ranges::count(earlier_marks_, mark) > 0; }
  // The time by which grants end.
  int64_t now_ms() const { return now_ms_; }
  Books& books() { return books_; }

  // Books units that the caller then adds to the usage. The limit is the one beneath any block.
  void Pay(int64_t limit, int64_t units) {
    if (const int64_t included = IncludedRoom(limit); units > included) PayBeyondLimit(units - included);
  }
  // Returns the units that it has given back.
  int64_t Refund(int64_t units, int64_t age_ms);
  // Sets what is used, paid and unpaid to 0, and gives no credits back.
  void Reset();

  // Comes after a change of the grant's size, end or spending.
  void NoteChange(Grant& grant, bool was_live) const;
  // Forgets the grants that need not be remembered. All have been read.
  void ForgetOldGrants();
  // Whether the key's books have nothing that may still be asked for.
  static bool HasLapsed(Limiter& limiter, const Key& key, const Operation& operation);
  // Stores the books after any change, and logs it.
  void Save();

 private:
  [[gnu::noinline]] void ReadAllMarks();
  [[gnu::noinline]] void ReadBooks(std::string_view bytes);
  [[gnu::noinline]] void PayBeyondLimit(int64_t units);
  void Repay(int64_t units);
  void TakeOffUsage(int64_t units);
  void NotePayment(Grant& grant, int64_t units) const;
  // Takes up to `units` off that part of the period's notes, and returns how many.
  int64_t TakeOffNotes(int64_t PeriodNote::* part, int64_t units);
  void ForgetOldNotes();
  // The grants from `count` on are as they were read.
  void SaveFirst(size_t count, size_t kept_bytes);

  Limiter& limiter_;
  const Key& key_;
  const Operation& operation_;
  const Periods& periods_;
  Entry* entry_;
  int64_t now_ms_;
  QuotaGauge::Reading reading_;
  // The others of the current period.
  absl::InlinedVector<uint64_t, 2> earlier_marks_;
  Books books_;
  int64_t paid_ = 0;
  int64_t credits_ = 0;
};

}  // namespace hotkv
