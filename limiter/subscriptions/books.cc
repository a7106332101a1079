#include "limiter/subscriptions/books.h"

#include <algorithm>

#include "limiter/periods/marks.h"
#include "limiter/saving/codec_fields.h"
#include "limiter/side/side_record.h"

namespace hotkv {
namespace {

uint64_t ReadMark(ByteReader& in) { return static_cast<uint64_t>(in.AtMost(kMaxInteger)); }

bool SaysAnything(const PeriodNote& note) { return note.paid > 0 || note.unpaid > 0 || IsFormerMark(note.mark); }

}  // namespace

void Books::Read(std::string_view bytes) {
  if (bytes.empty()) return;
  in_ = ByteReader(bytes);
  for (uint64_t count = in_.Varint(); count > 0 && in_.ok(); --count) {
    PeriodNote note = {ReadMark(in_), in_.AtMost(kMaxInteger), in_.AtMost(kMaxInteger)};
    if (IsFormerMark(note.mark)) note.span = ReadSpan(in_);
    if (in_.ok()) notes.push_back(note);
  }
  ReadGrants(/*all=*/false);
}

void Books::ReadGrants(bool all) {
  while (!in_.empty() && (all || grants.empty() || grants.back().left() > 0)) {
    Grant& grant = grants.emplace_back();
    grant.id = in_.Sized();
    grant.serial = in_.AtMost(kMaxInteger / 2);
    grant.units = in_.AtMost(kMaxInteger);
    grant.spent = in_.AtMost(kMaxInteger);
    grant.until_ms = in_.AtMost(kMaxTimeMs);
    grant.stopped_ms = in_.AtMost(kMaxTimeMs);
    int64_t unrefunded = grant.spent;
    for (uint64_t count = in_.Varint(); count > 0 && in_.ok(); --count) {
      unrefunded -= grant.payments.emplace_back(Grant::Payment{ReadMark(in_), in_.AtMost(unrefunded)}).units;
    }
    grant.bytes_after = in_.remaining();
    if (grant.id.empty() || grant.id.size() > kMaxIdBytes) in_.Fail();
    if (!in_.ok()) grants.pop_back();
  }
}

PeriodNote Books::NoteAt(uint64_t mark) const {
  const auto* found = std::ranges::find(notes, mark, &PeriodNote::mark);
  return found != notes.end() ? *found : PeriodNote{mark};
}

PeriodNote& Books::NoteOf(uint64_t mark) {
  auto* const found = std::ranges::find(notes, mark, &PeriodNote::mark);
  return found != notes.end() ? *found : notes.emplace_back(PeriodNote{mark});
}

void Books::Sort() {
  std::ranges::sort(grants, {}, [](const Grant& grant) { return std::pair(grant.left() == 0, grant.rank()); });
}

Books::Bytes Books::Encode(size_t count) const {
  const auto note_count = static_cast<uint64_t>(std::ranges::count_if(notes, SaysAnything));
  Bytes bytes;
  if (note_count == 0 && grants.empty()) return bytes;
  size_t most = (1 + (5 * notes.size())) * kMaxVarintBytes;
  for (size_t i = 0; i < count; ++i)
    most += grants[i].id.size() + ((7 + (2 * grants[i].payments.size())) * kMaxVarintBytes);
  bytes.resize(most);
  char* at = bytes.data();
  const auto put = [&at](auto... numbers) { ((at = PutVarint(at, static_cast<uint64_t>(numbers))), ...); };
  const auto zigzag = [](int64_t ms) { return ms >= 0 ? 2 * ms : (-2 * ms) - 1; };
  put(note_count);
  for (const PeriodNote& note : notes) {
    if (SaysAnything(note)) put(note.mark, note.paid, note.unpaid);
    if (IsFormerMark(note.mark)) put(zigzag(note.span.start_ms), zigzag(note.span.end_ms));
  }
  for (size_t i = 0; i < count; ++i) {
    const Grant& grant = grants[i];
    put(grant.id.size());
    at = PutBytes(at, grant.id);
    put(grant.serial, grant.units, grant.spent, grant.until_ms, grant.stopped_ms, grant.payments.size());
    for (const auto& [mark, units] : grant.payments) put(mark, units);
  }
  bytes.resize(static_cast<size_t>(at - bytes.data()));
  return bytes;
}

void StoredBooks::Splice(std::string_view start, size_t kept) {
  const std::string_view old = view();
  const std::string_view end = old.substr(kept <= old.size() ? old.size() - kept : old.size());
  const auto size = static_cast<uint32_t>(start.size() + end.size());
  if (data_ && size == old.size()) {
    PutBytes(&data_[sizeof size], start);
    return;
  }
  auto data = std::make_unique_for_overwrite<char[]>(sizeof size + size);
  std::memcpy(data.get(), &size, sizeof size);
  PutBytes(PutBytes(data.get() + sizeof size, start), end);
  data_ = std::move(data);
}

}  // namespace hotkv
