#include "limiter/subscriptions/subscription_editor.h"

#include <algorithm>
#include <map>
#include <string>

#include "limiter/base/duration.h"
#include "limiter/subscriptions/quota.h"

namespace hotkv {
namespace {

// Beyond KEEP, a correction of the clock can need the period that it cut short and a few that it made.
constexpr size_t kMostFormerPeriods = kMaxKeptPeriods + 4;

// Not from the usage, which a restore may give the key after its notes.
PeriodNote JoinCurrentNotes(Quota& quota, uint64_t mark) {
  PeriodNote sum = {mark};
  for (const PeriodNote& note : quota.books().notes) {
    if (!quota.IsCurrent(note.mark)) continue;
    sum = {mark, SaturatingAdd(sum.paid, note.paid), SaturatingAdd(sum.unpaid, note.unpaid)};
  }
  return sum;
}

// Gives each the mark for its period's age. Those of periods that are gone go too.
void MovePayments(Grant& grant, const KeyPeriods& old, const auto& mark_of) {
  for (auto& [mark, units] : grant.payments) {
    const auto marked = std::ranges::find(old.marks(), mark, &KeyPeriods::Marked::mark);
    mark = marked != old.marks().end() && marked->place.age >= 0 ? mark_of(marked->place.age) : 0;
  }
  grant.payments.erase(std::ranges::remove(grant.payments, uint64_t{0}, &Grant::Payment::mark).begin(),
                       grant.payments.end());
}

}  // namespace

std::optional<int64_t> SubscriptionEditor::anchor_ms() const {
  const std::optional<Schedule> schedule = limiter_.ScheduleOf(key_);
  return schedule ? schedule->anchor_ms : std::nullopt;
}

bool SubscriptionEditor::HasTurnAt(std::optional<int64_t> moment_ms) const {
  if (!moment_ms || !anchor_ms()) return moment_ms == anchor_ms();
  const Turns turns(limiter_.policy(), anchor_ms(), limiter_.tally().period.span);
  return turns.At(turns.Before(*moment_ms)) == *moment_ms;
}

bool SubscriptionEditor::HasRoomToAnchor(std::optional<int64_t> moment_ms) const {
  return !moment_ms || limiter_.ScheduleOf(key_) || limiter_.memory_.HasRoomForKey();
}

void SubscriptionEditor::SetAnchor(std::optional<int64_t> moment_ms, Changeover changeover) {
  const Periods& periods = *limiter_.PeriodsAt(operation_);
  if (HasTurnAt(moment_ms)) return;
  const Span running = KeyPeriods(limiter_, key_, operation_).current().span;
  const int64_t now_ms = std::max(periods.OwnNowMs(operation_.now), running.start_ms);
  const bool is_fresh = changeover == Changeover::kFresh;
  // The biller's clock may be ahead of ours, so its "now" may be a turn that is about to come.
  const bool passes_near_turn = is_fresh && limiter_.policy().calendar != CalendarUnit::kNone;
  const Turns turns(limiter_.policy(), moment_ms, periods.current().span);
  const int64_t end_ms = turns.At(turns.Before(passes_near_turn ? now_ms + kMinuteMs - 1 : now_ms) + 1);
  SetSchedule(
      {.anchor_ms = moment_ms, .first = {is_fresh ? now_ms : running.start_ms, end_ms}, .changeover = changeover});
}

void SubscriptionEditor::LoadSchedule(Schedule schedule) {
  const Turns turns(limiter_.policy(), schedule.anchor_ms, limiter_.PeriodsAt(operation_)->current().span);
  const int64_t now_ms = operation_.now.wall_ms();
  Span& first = schedule.first;
  if (!first.Covers(now_ms)) first = {turns.At(turns.Before(now_ms)), turns.At(turns.Before(now_ms) + 1)};
  // It starts after now if it comes from a clock that is ahead.
  const int64_t next_turn = turns.Before(std::max(now_ms, first.start_ms)) + 1;
  first.end_ms = turns.At(std::max(turns.Nearest(first.end_ms), next_turn));
  SetSchedule(schedule);
}

// All that the key has gets new marks, since the old ones mean nothing without the old schedule.
void SubscriptionEditor::SetSchedule(Schedule schedule) {
  const Periods& periods = *limiter_.PeriodsAt(operation_);
  const bool is_fresh = schedule.changeover == Changeover::kFresh;
  schedule.clock = periods.history().own.clock;
  const uint64_t running_mark = OwnMark(schedule.clock, schedule.first.end_ms);
  const auto mark_of = [&](int64_t age) {
    return is_fresh || age > 0 ? FormerMark(age + (is_fresh ? 1 : 0)) : running_mark;
  };

  KeyPeriods old(limiter_, key_, operation_);
  const bool spares = periods.history().own.spared_until_us != 0;
  std::vector<int64_t> ages = old.AgesWithUsage(spares ? kLastMarkMs : periods.MostKept(limiter_.policy()));
  ages.resize(std::min(ages.size(), kMostFormerPeriods));
  ages.insert(ages.begin(), 0);
  // The plans' names are copied, since they go with the old records.
  std::map<uint64_t, std::pair<PeriodUsage, std::string>> by_mark;
  for (const int64_t age : ages) {
    PeriodUsage usage = old.UsageAt(age);
    if (age == 0 && is_fresh) usage.span.value().end_ms = schedule.first.start_ms;
    if (usage.used > 0) by_mark[mark_of(age)] = {usage, std::string(usage.plan)};
  }

  Quota quota(limiter_, key_, operation_);
  Books& books = quota.books();
  books.ReadRest();
  const bool had_books = !books.notes.empty() || !books.grants.empty();
  books.notes.assign(1, is_fresh ? PeriodNote{running_mark} : JoinCurrentNotes(quota, running_mark));
  for (const auto& [mark, period] : by_mark) {
    const PeriodUsage& usage = period.first;
    if (mark != running_mark) books.notes.push_back({mark, usage.paid, usage.unpaid, usage.span.value()});
  }
  for (Grant& grant : books.grants) MovePayments(grant, old, mark_of);
  if (had_books || !books.Encode(0).empty()) quota.Save();

  limiter_.Record(key_, {.kind = SideRecord::Kind::kEndOfUsage}, operation_);
  limiter_.Record(key_, schedule.AsRecord(), operation_);
  for (const auto& [mark, period] : by_mark) {
    const auto& [usage, plan] = period;
    if (mark == running_mark) {
      KeyState state(mark, static_cast<uint64_t>(usage.used));
      operation_.changes.SetState(limiter_.id_, key_.bytes, state);
      limiter_.PutState(key_, std::move(state));
      continue;
    }
    limiter_.Record(key_,
                    {.kind = SideRecord::Kind::kClosedPeriod,
                     .units = usage.used,
                     .era = static_cast<int64_t>(mark),
                     .plan = plan,
                     .limit = usage.limit},
                    operation_);
  }
}

std::optional<SubscriptionEditor::GrantTerms> SubscriptionEditor::FindGrant(std::string_view id) const {
  Quota quota(limiter_, key_, operation_);
  quota.books().ReadRest();
  quota.ForgetOldGrants();
  const auto& grants = quota.books().grants;
  const auto* found = std::ranges::find(grants, id, &Grant::id);
  return found != grants.end() ? std::optional(GrantTerms{found->units, found->until_ms}) : std::nullopt;
}

SubscriptionEditor::Refusal SubscriptionEditor::SetGrant(std::string_view id, GrantTerms terms) {
  Quota quota(limiter_, key_, operation_);
  quota.books().ReadRest();
  quota.ForgetOldGrants();
  auto& grants = quota.books().grants;
  auto* grant = std::ranges::find(grants, id, &Grant::id);
  const bool is_new = grant == grants.end();
  if (is_new) {
    if (grants.size() >= kMaxGrants) return Refusal::kGrants;
    if (!limiter_.memory_.HasRoomForKey()) return Refusal::kMemory;
    const int64_t serial = grants.empty() ? 0 : std::ranges::max_element(grants, {}, &Grant::serial)->serial + 1;
    grant = &grants.emplace_back(Grant{.id = id, .serial = serial});
  }
  const auto is_live = [&quota](const Grant& one) { return one.IsLive(quota.now_ms()); };
  const bool was_live = is_live(*grant);
  grant->stopped_ms = was_live ? 0 : grant->idle_since_ms();
  grant->units = terms.units;
  grant->until_ms = terms.until_ms;
  if (!was_live && is_live(*grant) && std::ranges::count_if(grants, is_live) > kMaxLiveGrants)
    return Refusal::kLiveGrants;
  quota.NoteChange(*grant, was_live || is_new);
  quota.Save();
  return Refusal::kNone;
}

}  // namespace hotkv
