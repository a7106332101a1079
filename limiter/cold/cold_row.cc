#include "limiter/cold/cold_row.h"

#include "limiter/saving/codec.h"

namespace hotkv {

std::optional<ColdRow> ColdRow::Decode(std::string_view bytes) {
  ColdRow row;
  ByteReader in(bytes);
  if (!bytes.starts_with(kSideTag)) row.state = ReadState(in);
  while (in.Skip(kSideTag)) {
    const SideRecord& record = row.records.emplace_back(ReadSideRecord(in));
    using enum SideRecord::Kind;
    const bool is_assignment = record.is_of_plan() && !record.plan.empty();
    const bool is_books = record.kind == kBooks && record.units == 0 && !record.bytes.empty();
    const bool is_notes = record.kind == kCopyNotes && !record.bytes.empty();
    if (!is_assignment && !is_books && !is_notes && record.kind != kAnchor && !record.is_of_period())
      return std::nullopt;
  }
  if (!in.finished() || (row.state.empty() && row.records.empty())) return std::nullopt;
  return row;
}

std::string ColdRow::Encode() const {
  ByteBuffer out;
  if (!state.empty()) AppendState(out, state);
  for (const SideRecord& record : records) AppendSideRecord(out, record);
  return std::string(out.view());
}

}  // namespace hotkv
