#include "limiter/subscriptions/quota.h"

#include <algorithm>
#include <functional>

#include "limiter/periods/key_periods.h"
#include "limiter/requests/decide.h"

namespace hotkv {

Quota::Quota(Limiter& limiter, const Key& key, const Operation& operation)
    : limiter_(limiter),
      key_(key),
      operation_(operation),
      periods_(limiter.AdvancedPeriods(operation)),
      entry_(limiter.keys_.Find(key)),
      now_ms_(periods_.OwnNowMs(operation.now)) {
  SideTable* sides = limiter.sides_.get();
  const uint64_t mark = entry_ != nullptr ? entry_->value.high() : 0;
  const int64_t units = entry_ != nullptr ? static_cast<int64_t>(entry_->value.low()) : 0;
  const Period& shared = periods_.current();
  // Unless the clock has been corrected lately, an entry of the current period has all of its usage.
  const bool is_calm = periods_.IsCalmAt(now_ms_);
  if (is_calm && IsOwnMark(mark) && now_ms_ < EndOfMark(mark) && ClockOfMark(mark) == periods_.history().own.clock) {
    reading_ = {mark, EndOfMark(mark), units, units};
  } else if (is_calm && mark == shared.number) {
    reading_ = {mark, shared.span.end_ms, units, units};
  } else if (is_calm && mark < shared.number && (sides == nullptr || !sides->anchors().table().Contains(key))) {
    reading_ = {shared.number, shared.span.end_ms};
  } else {
    ReadAllMarks();
  }
  if (const std::string_view bytes = sides != nullptr ? sides->BooksOf(key) : ""; !bytes.empty()) ReadBooks(bytes);
}

void Quota::ReadAllMarks() {
  const KeyPeriods periods(limiter_, key_, operation_);
  reading_ = {periods.current().number, periods.current().span.end_ms};
  for (const auto& [mark, units, place] : periods.marks()) {
    if (place.age != 0) continue;
    reading_.used = SaturatingAdd(reading_.used, units);
    if (mark == reading_.mark) reading_.marked = units;
    if (mark != reading_.mark) earlier_marks_.push_back(mark);
  }
}

[[gnu::flatten]] void Quota::ReadBooks(std::string_view bytes) {
  books_.Read(bytes);
  for (const PeriodNote& note : books_.notes) {
    if (IsCurrent(note.mark)) paid_ = std::min(used(), SaturatingAdd(paid_, note.paid));
  }
  for (const Grant& grant : books_.grants) {
    if (grant.IsLive(now_ms_)) credits_ = SaturatingAdd(credits_, grant.left());
  }
}

Decision Quota::Decide(Limit limit, int64_t cost, const Held& held, int64_t replaced) const {
  const KeyState unread;
  if (limit.blocks) return hotkv::Decide(gauge(), unread, 0, cost, held, replaced);
  // Credits are decided as a higher limit. Units beyond the limit are no debt that they would have to pay off first.
  const int64_t own = credits_ > 0 ? std::min(used() - paid_, limit.units) : used() - paid_;
  const QuotaGauge of_own(periods_, operation_.now, {.end_ms = reading_.end_ms, .used = own});
  const int64_t most = SaturatingAdd(limit.units, credits_);
  // A limit of 0 would be taken for a block.
  const int64_t lent = most == 0 && cost == 0 ? 1 : 0;
  Decision decision = hotkv::Decide(of_own, unread, most + lent, cost + lent, held, replaced);
  if (lent > 0) decision.remaining = 0;
  decision.limit = SaturatingAdd(most, paid_);
  decision.current = SaturatingAdd(used(), held.units);
  // Usage stops at 2^63-1, and what cannot be counted would be free.
  decision.remaining = std::min(decision.remaining, kMaxInteger - decision.current);
  if (decision.allowed && cost > kMaxInteger - used()) {
    decision.allowed = false;
    decision.retry_after_ms = gauge().WaitUntilAtMost(unread, 0);
  }
  return decision;
}

LongDecision Quota::WithWaits(Limit limit, const Decision& decision, int64_t held) const {
  LongDecision whole = hotkv::WithWaits(decision, gauge(), KeyState(), held);
  // Only the included units come back with the next period.
  const bool rises = used() > paid_ && limit.units > 0 && held < SaturatingAdd(limit.units, credits_);
  if (!limit.blocks) whole.next_ms = rises ? whole.reset_ms : 0;
  return whole;
}

[[gnu::flatten]] void Quota::PayBeyondLimit(int64_t units) {
  if (std::ranges::count(books_.notes, mark(), &PeriodNote::mark) == 0) ForgetOldNotes();
  PeriodNote& note = books_.NoteOf(mark());
  size_t changed = 0;
  bool keeps_order = true;
  for (size_t i = 0; i < books_.grants.size() && units > 0; ++i) {
    Grant& grant = books_.grants[i];
    if (!grant.IsLive(now_ms_)) continue;
    const int64_t taken = std::min(units, grant.left());
    NotePayment(grant, taken);
    note.paid = SaturatingAdd(note.paid, taken);
    units -= taken;
    keeps_order &= grant.left() > 0;
    changed = i + 1;
  }
  note.unpaid = SaturatingAdd(note.unpaid, units);
  if (changed > 0 && keeps_order) return SaveFirst(changed, books_.grants[changed - 1].bytes_after);
  Save();
}

void Quota::NotePayment(Grant& grant, int64_t units) const {
  auto& payments = grant.payments;
  if (payments.empty() || payments.back().mark != mark()) {
    // A period that is over matters only while a correction of the clock may bring it back.
    constexpr size_t kSpared = 3;
    const size_t spared = periods_.history().own.spared_until_us != 0 ? std::min(kSpared, payments.size()) : 0;
    auto* const end = payments.end() - spared;
    payments.erase(std::remove_if(payments.begin(), end, [this](const auto& old) { return !IsCurrent(old.mark); }),
                   end);
    payments.push_back({mark(), 0});
  }
  payments.back().units += units;
  grant.spent += units;
  if (grant.left() == 0) NoteChange(grant, /*was_live=*/true);
}

int64_t Quota::Refund(int64_t units, int64_t age_ms) {
  units = std::min(units, used());
  if (units == 0) return 0;
  if (age_ms > 0 && age_ms > operation_.now.wall_ms() - KeyPeriods(limiter_, key_, operation_).current().span.start_ms)
    return 0;
  Repay(units);
  TakeOffUsage(units);
  return units;
}

void Quota::TakeOffUsage(int64_t units) {
  if (!earlier_marks_.empty() || entry_ == nullptr || entry_->value.high() != mark()) {
    KeyPeriods(limiter_, key_, operation_).Refund(units);
    return;
  }
  KeyState state = units < used() ? KeyState(mark(), static_cast<uint64_t>(used() - units)) : KeyState();
  // A copy with a clock of its own may have closed the period, and an empty state has no mark to tell it which.
  if (state.empty() && IsOwnMark(mark())) {
    limiter_.Record(key_, {.kind = SideRecord::Kind::kClosedUsage, .era = static_cast<int64_t>(mark())}, operation_);
  }
  operation_.changes.SetState(limiter_.id_, key_.bytes, state);
  limiter_.PutState(key_, std::move(state));
}

void Quota::Repay(int64_t units) {
  if (std::ranges::none_of(books_.notes, [this](const PeriodNote& note) { return IsCurrent(note.mark); })) return;
  units -= TakeOffNotes(&PeriodNote::unpaid, std::min(units, used() - paid_));
  units = std::min(units, paid_);
  if (units > 0) {
    books_.ReadRest();
    std::ranges::sort(books_.grants, std::greater(), &Grant::rank);
  }
  for (Grant& grant : books_.grants) {
    for (auto& [mark, paid] : grant.payments) {
      const int64_t back = IsCurrent(mark) ? std::min(units, paid) : 0;
      if (back == 0) continue;
      const bool was_live = grant.IsLive(now_ms_);
      PeriodNote& note = books_.NoteOf(mark);
      for (int64_t* count : {&units, &paid, &grant.spent, &note.paid}) *count -= std::min(*count, back);
      NoteChange(grant, was_live);
    }
  }
  // Only an edited dump has paid units without a grant.
  TakeOffNotes(&PeriodNote::paid, units);
  Save();
}

void Quota::Reset() {
  if (used() > 0) TakeOffUsage(used());
  if (TakeOffNotes(&PeriodNote::unpaid, kMaxInteger) == 0 && paid_ == 0) return;
  TakeOffNotes(&PeriodNote::paid, kMaxInteger);
  books_.ReadRest();
  for (Grant& grant : books_.grants) {
    for (auto& [mark, paid] : grant.payments) paid = IsCurrent(mark) ? 0 : paid;
  }
  Save();
}

int64_t Quota::TakeOffNotes(int64_t PeriodNote::* part, int64_t units) {
  // The latest first, as the usage goes.
  std::ranges::sort(books_.notes, std::greater(), &PeriodNote::mark);
  int64_t taken = 0;
  for (PeriodNote& note : books_.notes) {
    const int64_t here = IsCurrent(note.mark) ? std::min(note.*part, units - taken) : 0;
    note.*part -= here;
    taken += here;
  }
  return taken;
}

void Quota::NoteChange(Grant& grant, bool was_live) const {
  const Now& now = operation_.now;
  // The latest time that may prove right, so that no wrong clock has it forgotten early.
  const int64_t latest_ms = std::max(now_ms_, (now.running_us() + now.jumps.highest_lead_us) / 1000);
  if (grant.IsLive(now_ms_)) {
    grant.stopped_ms = 0;
  } else {
    grant.stopped_ms = std::clamp<int64_t>(was_live ? latest_ms : grant.idle_since_ms(), 1, kMaxTimeMs);
  }
}

void Quota::ForgetOldGrants() {
  const Now& now = operation_.now;
  const int64_t earliest_ms = std::min(now.wall_us, now.running_us() + now.jumps.lowest_lead_us) / 1000;
  const auto is_old = [&](const Grant& grant) {
    const auto counts = [this](const Grant::Payment& payment) { return payment.units > 0 && IsCurrent(payment.mark); };
    return !grant.IsLive(earliest_ms) && earliest_ms >= grant.idle_since_ms() + kGrantMemoryMs &&
           std::ranges::none_of(grant.payments, counts);
  };
  books_.grants.erase(std::ranges::remove_if(books_.grants, is_old).begin(), books_.grants.end());
}

[[gnu::noinline]] void Quota::ForgetOldNotes() {
  const auto is_old = [this](const PeriodNote& note) {
    return !IsCurrent(note.mark) && !limiter_.Retains(key_, note.mark, operation_.now);
  };
  books_.notes.erase(std::ranges::remove_if(books_.notes, is_old).begin(), books_.notes.end());
}

bool Quota::HasLapsed(Limiter& limiter, const Key& key, const Operation& operation) {
  // Most have a grant that settles it, without a look at the calendar.
  Books books;
  books.Read(limiter.sides_->BooksOf(key));
  const auto is_recent = [now_ms = operation.now.wall_ms()](const Grant& grant) {
    return grant.IsLive(now_ms) || now_ms < grant.idle_since_ms() + kGrantMemoryMs;
  };
  if (std::ranges::any_of(books.grants, is_recent)) return false;
  Quota quota(limiter, key, operation);
  quota.books_.ReadRest();
  quota.ForgetOldGrants();
  quota.ForgetOldNotes();
  return quota.books_.notes.empty() && quota.books_.grants.empty();
}

[[gnu::noinline]] void Quota::Save() {
  books_.Sort();
  SaveFirst(books_.grants.size(), books_.unread_bytes());
}

void Quota::SaveFirst(size_t count, size_t kept_bytes) {
  const Books::Bytes bytes = books_.Encode(count);
  const SideRecord record = {.kind = SideRecord::Kind::kBooks,
                             .units = static_cast<int64_t>(kept_bytes),
                             .bytes = {bytes.data(), bytes.size()}};
  auto* stored = limiter_.sides_ && !bytes.empty() ? limiter_.sides_->books().Find(key_) : nullptr;
  if (stored == nullptr) return limiter_.Record(key_, record, operation_);
  // The same for books that exist, without the steps that other records need.
  operation_.changes.AddSideRecord(limiter_.id_, key_.bytes, record);
  limiter_.sides_->books().Modify(*stored, [&](StoredBooks& books) { books.Splice(record.bytes, kept_bytes); });
}

}  // namespace hotkv
