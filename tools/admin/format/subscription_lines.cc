#include "tools/admin/format/subscription_lines.h"

#include <algorithm>

#include "limiter/saving/applier.h"
#include "limiter/subscriptions/quota.h"
#include "limiter/subscriptions/subscription_editor.h"
#include "limiter/time/moment.h"

namespace hotkv::admin {
namespace {

using SideKind = SideRecord::Kind;

// A grant's only payment is that of the current period. A note has room for dates under a former mark.
std::string BytesOf(const PeriodNote* note, const Grant* grant) {
  Books books;
  if (note != nullptr) books.notes.push_back({FormerMark(0), note->paid, note->unpaid, note->span});
  if (grant != nullptr) books.grants.push_back(*grant);
  const Books::Bytes bytes = books.Encode(books.grants.size());
  return {bytes.data(), bytes.size()};
}

Books BooksIn(const SideRecord& record) {
  Books books;
  books.Read(record.bytes);
  return books;
}

void WriteDates(JsonWriter& writer, Span span) {
  if (span != Span()) writer.Integer("period_start_ms", span.start_ms).Integer("period_end_ms", span.end_ms);
}

Span ReadDates(Fields& fields) {
  const auto start_ms = fields.Time("period_start_ms", -kMaxWindowMs, kLastMarkMs, /*may_be_1970=*/true);
  const auto end_ms = fields.Time("period_end_ms", 0, kLastMarkMs, /*may_be_1970=*/true);
  if (!start_ms && !end_ms) return {};
  const Span span = {fields.Require("period_start_ms", start_ms), fields.Require("period_end_ms", end_ms)};
  if (fields.ok() && span.end_ms < span.start_ms) fields.Fail("'period_start_ms' is later than 'period_end_ms'");
  return fields.ok() ? span : Span();
}

std::string ReadGrant(Fields& fields) {
  const std::string id = fields.Require("id", fields.Bytes("id", kMaxIdBytes));
  Grant grant = {.id = id,
                 .units = fields.Require("units", fields.Whole("units", 0)),
                 .spent = fields.Whole("spent", 0).value_or(0),
                 .until_ms = fields.Time("until_ms", 1, kMaxTimeMs, /*may_be_1970=*/false).value_or(0),
                 .stopped_ms = fields.Time("idle_since_ms", 1, kMaxTimeMs, /*may_be_1970=*/true).value_or(0)};
  grant.payments.push_back({0, fields.Whole("paid", 0, grant.spent).value_or(0)});
  if (fields.ok() && id.empty()) fields.Fail("'id' is empty");
  return BytesOf(nullptr, &grant);
}

bool LoadAnchor(Limiter& limiter, const Key& key, Schedule schedule, const Operation& operation) {
  SubscriptionEditor editor(limiter, key, operation);
  if (editor.anchor_ms()) return false;
  editor.LoadSchedule(schedule);
  return true;
}

bool LoadGrant(Quota quota, Grant grant) {
  Books& books = quota.books();
  books.ReadRest();
  if (std::ranges::count(books.grants, grant.id, &Grant::id) > 0) return false;
  grant.serial = std::ssize(books.grants);
  grant.payments.front().mark = quota.mark();
  int64_t& paid = books.NoteOf(quota.mark()).paid;
  paid = SaturatingAdd(paid, grant.payments.front().units);
  quota.NoteChange(grant, /*was_live=*/grant.idle_since_ms() == 0 || (grant.stopped_ms == 0 && grant.left() == 0));
  books.grants.push_back(grant);
  quota.Save();
  return true;
}

bool LoadUnpaid(Quota quota, int64_t units) {
  if (std::exchange(quota.books().NoteOf(quota.mark()).unpaid, units) > 0) return false;
  quota.Save();
  return true;
}

bool LoadClosedPeriod(Limiter& limiter, const Key& key, SideRecord record, const Operation& operation) {
  PeriodNote note = BooksIn(record).notes.at(0);
  // Its anchor may yet come.
  if (note.span != Span() && !limiter.ScheduleOf(key)) LoadAnchor(limiter, key, {}, operation);
  note.mark = limiter.tally().period.number - static_cast<uint64_t>(record.era);
  if (const std::optional<Schedule> schedule = limiter.ScheduleOf(key)) {
    note.mark = FormerMark(record.era);
    const Turns turns(limiter.policy(), schedule->anchor_ms, schedule->first);
    const int64_t last = turns.Before(schedule->first.start_ms) - record.era;
    if (note.span == Span()) note.span = {turns.At(last), turns.At(last + 1)};
  }
  record.era = static_cast<int64_t>(note.mark);
  const size_t before = limiter.entry_count();
  if (!Applier(limiter).LoadSideRecord(key, record) || limiter.entry_count() == before) return false;
  if (note.paid == 0 && note.unpaid == 0 && !IsFormerMark(note.mark)) return true;
  Quota quota(limiter, key, operation);
  quota.books().NoteOf(note.mark) = note;
  quota.Save();
  return true;
}

}  // namespace

void VisitAnchorLine(Limiter& limiter, const Key& key, const Operation& operation, const SideVisitor& visit) {
  const KeyPeriods periods(limiter, key, operation);
  visit(key.bytes, Schedule{periods.schedule().value().anchor_ms, periods.current().span}.AsRecord());
}

void VisitLinesOfBooks(Limiter& limiter, const Key& key, const Operation& operation, const SideVisitor& visit) {
  const int64_t unpaid = KeyPeriods(limiter, key, operation).UsageAt(0).unpaid;
  if (unpaid > 0) visit(key.bytes, {.kind = SideKind::kUnpaid, .units = unpaid});
  Quota quota(limiter, key, operation);
  quota.books().ReadRest();
  quota.ForgetOldGrants();
  std::ranges::sort(quota.books().grants, {}, &Grant::serial);
  for (Grant& grant : quota.books().grants) {
    int64_t paid = 0;
    for (const auto& [mark, units] : grant.payments) paid += quota.IsCurrent(mark) ? units : 0;
    grant.payments = {{0, paid}};
    visit(key.bytes, {.kind = SideKind::kGrant, .bytes = BytesOf(nullptr, &grant)});
  }
}

void VisitClosedLines(Limiter& limiter, const Key& key, const Operation& operation, const SideVisitor& visit) {
  KeyPeriods periods(limiter, key, operation);
  for (const int64_t ago : periods.AgesWithUsage(limiter.policy().keep.value_or(0))) {
    const auto [span, used, limit, plan, paid, unpaid] = periods.UsageAt(ago);
    const PeriodNote note = {0, paid, unpaid, periods.schedule() ? span.value() : Span()};
    visit(key.bytes, {.kind = SideKind::kClosedPeriod,
                      .units = used,
                      .era = ago,
                      .plan = plan,
                      .limit = limit,
                      .bytes = BytesOf(&note, nullptr)});
  }
}

void WriteSubscriptionFields(JsonWriter& writer, const SideRecord& record) {
  const auto write_unless_0 = [&writer](std::string_view name, int64_t number) {
    if (number != 0) writer.Integer(name, number);
  };
  if (record.kind == SideKind::kAnchor) {
    write_unless_0("anchor_ms", record.era);
    WriteDates(writer, record.span);
  }
  const Books books = BooksIn(record);
  for (const PeriodNote& note : books.notes) {
    write_unless_0("paid", note.paid);
    write_unless_0("unpaid", note.unpaid);
    WriteDates(writer, note.span);
  }
  for (const Grant& grant : books.grants) {
    writer.Bytes("id", grant.id).Integer("units", grant.units).Integer("spent", grant.spent);
    write_unless_0("paid", grant.payments.at(0).units);
    write_unless_0("until_ms", grant.until_ms);
    write_unless_0("idle_since_ms", grant.stopped_ms);
  }
}

void ReadSubscriptionFields(Fields& fields, SideLine& line) {
  SideRecord& record = line.record;
  if (record.kind == SideKind::kAnchor) {
    record.era = fields.Time("anchor_ms", kFirstAnchorMs, kLastMarkMs, /*may_be_1970=*/false).value_or(0);
    record.span = ReadDates(fields);
  } else if (record.kind == SideKind::kGrant) {
    line.bytes = ReadGrant(fields);
  } else if (record.kind == SideKind::kClosedPeriod) {
    PeriodNote note = {.paid = fields.Whole("paid", 0, record.units).value_or(0), .span = ReadDates(fields)};
    note.unpaid = fields.Whole("unpaid", 0, record.units - note.paid).value_or(0);
    line.bytes = BytesOf(&note, nullptr);
  }
}

bool LoadSubscriptionLine(Limiter& limiter, const Key& key, const SideRecord& record, const Operation& operation) {
  if (record.kind == SideKind::kAnchor) return LoadAnchor(limiter, key, Schedule::Of(record), operation);
  if (record.kind == SideKind::kClosedPeriod) return LoadClosedPeriod(limiter, key, record, operation);
  if (record.kind == SideKind::kUnpaid) return LoadUnpaid({limiter, key, operation}, record.units);
  return LoadGrant({limiter, key, operation}, BooksIn(record).grants.at(0));
}

}  // namespace hotkv::admin
