#include "limiter/saving/codec.h"

#include <algorithm>
#include <array>

#include "limiter/periods/marks.h"
#include "limiter/saving/codec_fields.h"
#include "limiter/subscriptions/books.h"

namespace hotkv {
namespace {

constexpr uint8_t kLogTag = 0xFF;

uint64_t ReadWord(ByteReader& in, size_t size) {
  uint64_t word = 0;
  if (size > sizeof word) in.Fail();
  PutBytes(reinterpret_cast<char*>(&word), in.Bytes(size));
  return word;
}

// What each kind of side record has, in the order in which it is written.
struct SideFields {
  bool id = false;
  bool units = false;
  bool until = false;
  bool turn = false;
  bool era = false;
  bool plan = false;
  bool limit = false;
  bool span = false;
  bool bytes = false;
};
constexpr auto kSideFields = std::to_array<SideFields>({
    {},                                                         // No kind is 0.
    {.units = true, .until = true, .turn = true},               // kReceipt
    {.id = true, .units = true, .until = true},                 // kHold
    {.id = true},                                               // kEndOfHold
    {},                                                         // kEndOfAllHolds
    {.units = true, .until = true, .turn = true, .era = true},  // kBan
    {},                                                         // kEndOfBans
    {.units = true, .era = true},                               // kClosedUsage
    {.plan = true},                                             // kAssignment
    {},                                                         // kMovedOut
    {.units = true, .era = true, .plan = true, .limit = true},  // kClosedPeriod
    {.units = true, .era = true, .span = true},                 // kAnchor
    {.units = true, .bytes = true},                             // kBooks
    {},                                                         // kEndOfUsage
    {},                                                         // kGrant
    {.units = true},                                            // kUnpaid
    {.plan = true},                                             // kRequestedPlan
    {.until = true, .bytes = true},                             // kCopyNotes
});

bool IsSound(const SideRecord& record) {
  using enum SideRecord::Kind;
  if (record.kind < kReceipt || (record.kind != kReceipt && record.units < 0)) return false;
  if (!record.plan.empty() && !IsPlanName(record.plan)) return false;
  if (record.kind == kAnchor) {
    return record.units <= (2 * kLastClock) + 1 && record.era <= kLastMarkMs && record.span.start_ms >= 0 &&
           record.span.end_ms <= kLastMarkMs;
  }
  if (record.kind == kBooks) {
    Books books;
    books.Read(record.bytes);
    books.ReadRest();
    return books.ok();
  }
  return record.era <= kMaxTimeMs || (record.is_of_period() && IsOwnMark(static_cast<uint64_t>(record.era)));
}

}  // namespace

void AppendTally(ByteBuffer& out, const Tally& tally) {
  for (const int64_t total : {tally.totals.allowed, tally.totals.denied, tally.totals.charged, tally.totals.refunded}) {
    AppendCount(out, total);
  }
  out.AppendVarint(tally.period.number);
  AppendSpan(out, tally.period.span);
}

std::string Encode(const Tally& tally) {
  ByteBuffer out;
  AppendTally(out, tally);
  return std::string(out.view());
}

std::optional<Tally> DecodeTally(std::string_view bytes) {
  ByteReader in(bytes);
  Tally tally;
  for (int64_t* total : {&tally.totals.allowed, &tally.totals.denied, &tally.totals.charged, &tally.totals.refunded}) {
    *total = in.AtMost(kMaxInteger);
  }
  // A period lasts a millisecond or more.
  tally.period.number = static_cast<uint64_t>(in.AtMost(kMaxTimeMs / 2));
  tally.period.span = ReadSpan(in);
  return IfFinished(in, tally);
}

std::string Encode(const OverrideRecord& record) {
  ByteBuffer out;
  AppendCount(out, record.limit);
  AppendAnchor(out, record.anchor);
  if (record.until_us != 0) AppendCount(out, record.until_us);
  return std::string(out.view());
}

std::optional<OverrideRecord> DecodeOverride(std::string_view bytes) {
  ByteReader in(bytes);
  OverrideRecord record = {.limit = in.AtMost(kMaxInteger), .anchor = ReadAnchor(in)};
  if (!in.empty()) {
    record.until_us = in.AtMost(kMaxTimeMs * 1000);
    if (record.until_us == 0) in.Fail();
  }
  return IfFinished(in, record);
}

void AppendJumps(ByteBuffer& out, const ClockJumps& jumps) {
  for (const int64_t time_us :
       {jumps.lead_us, jumps.doubted_us, jumps.lowest_lead_us, jumps.highest_lead_us, jumps.settles_at_us}) {
    out.AppendSigned(time_us);
  }
  AppendCount(out, jumps.doubts_downtime ? 1 : 0);
}

ClockJumps ReadJumps(ByteReader& in) {
  return {ReadTimeUs(in), ReadTimeUs(in), ReadTimeUs(in), ReadTimeUs(in), ReadTimeUs(in), in.AtMost(1) == 1};
}

void AppendLogState(ByteBuffer& out, const KeyState& state) {
  const ChargeLog& log = state.log();
  char* at = out.Reserve(1 + (3 * kMaxVarintBytes) + log.encoded().size());
  *at++ = static_cast<char>(kLogTag);
  at = PutVarint(at, state.high());
  at = PutVarint(at, static_cast<uint64_t>(state.newest_ms() - log.oldest_ms()));
  out.Commit(PutBytes(PutVarint(at, log.encoded().size()), log.encoded()));
}

[[gnu::flatten]] void AppendSideRecord(ByteBuffer& out, const SideRecord& record) {
  const std::array head = {kSideTag, static_cast<char>(record.kind)};
  out.Append({head.data(), head.size()});
  const SideFields& fields = kSideFields.at(static_cast<size_t>(record.kind));
  if (fields.id) out.Append(record.id.view());
  if (fields.units) out.AppendSigned(record.units);
  if (fields.until) AppendCount(out, record.until_us);
  if (fields.turn) AppendCount(out, record.turn_us);
  if (fields.era) AppendCount(out, record.era);
  if (fields.plan) out.AppendSized(record.plan);
  if (fields.limit) out.AppendSigned(record.limit.value_or(-1));
  if (fields.span) AppendSpan(out, record.span);
  if (fields.bytes) out.AppendSized(record.bytes);
}

SideRecord ReadSideRecord(ByteReader& in) {
  SideRecord record = {.kind = static_cast<SideRecord::Kind>(in.AtMost(std::ssize(kSideFields) - 1))};
  const SideFields& fields = kSideFields.at(static_cast<size_t>(record.kind));
  if (const std::string_view id = in.Bytes(fields.id ? IdHash::kBytes : 0); !id.empty()) record.id = IdHash(id);
  if (fields.units) record.units = in.Signed();
  if (fields.until) record.until_us = in.AtMost(kMaxTimeMs * 1000);
  if (fields.turn) record.turn_us = in.AtMost(record.until_us);
  if (fields.era) record.era = in.AtMost(kMaxInteger);
  if (fields.plan) record.plan = in.Sized();
  if (const int64_t limit = fields.limit ? in.Signed() : -1; limit >= 0) record.limit = limit;
  if (fields.span) record.span = ReadSpan(in);
  if (fields.bytes) record.bytes = in.Sized();
  if (!IsSound(record)) in.Fail();
  return record;
}

KeyState ReadState(ByteReader& in) {
  const uint64_t tag = ReadWord(in, 1);
  if (tag == kLogTag) {
    const int64_t newest_ms = in.AtMost(kMaxTimeMs);
    const int64_t oldest_ms = newest_ms - in.AtMost(newest_ms);
    if (ChargeLog::Owner log = ChargeLog::Decode(oldest_ms, newest_ms, in.Sized())) return {newest_ms, std::move(log)};
  } else {
    const uint64_t high = ReadWord(in, tag >> 4);
    const uint64_t low = ReadWord(in, tag & 0xF);
    if (high <= kMaxInteger) return {high, low};
  }
  in.Fail();
  return {};
}

}  // namespace hotkv
