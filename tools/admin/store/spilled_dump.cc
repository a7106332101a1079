#include "tools/admin/store/spilled_dump.h"

#include "limiter/base/random_seed.h"
#include "limiter/base/status_macros.h"
#include "limiter/saving/codec.h"

namespace hotkv::admin {
namespace {

// A record in the spill starts with one of these, or with kSideTag.
constexpr char kSpilledOverrideTag = 'o';
constexpr char kSpilledUsageTag = 'u';

// Appends a record, and returns the memory that it takes once loaded, besides twice its bytes.
struct RecordSpiller {
  ByteBuffer& out;
  int64_t dump_ms;

  size_t operator()(const OverrideRecord& own) const {
    out.Append({&kSpilledOverrideTag, 1});
    out.AppendSigned(own.limit);
    out.AppendSigned(own.until_us);
    return 256;
  }
  size_t operator()(const Usage& usage) const {
    out.Append({&kSpilledUsageTag, 1});
    out.AppendVarint(static_cast<uint64_t>(usage.femtos >> 64));
    out.AppendVarint(static_cast<uint64_t>(usage.femtos));
    out.AppendVarint(usage.charges.size());
    for (const Charge& charge : usage.charges) {
      out.AppendSigned(dump_ms - charge.time_ms);
      out.AppendSigned(charge.units);
    }
    return 64;
  }
  size_t operator()(const SideRecord& record) const {
    AppendSideRecord(out, record);
    out.AppendSized(record.bytes);
    // A key's first hold also brings the tables of its holds.
    if (record.kind == SideRecord::Kind::kHold) return 320;
    return LineTypeOf(record).has_key ? 96 : 32;
  }
};

KeyRecord ReadSpilledRecord(ByteReader& in, int64_t dump_ms) {
  if (in.Skip(kSideTag)) {
    SideRecord record = ReadSideRecord(in);
    record.bytes = in.Sized();
    return record;
  }
  if (in.Skip(kSpilledOverrideTag)) return OverrideRecord{.limit = in.Signed(), .until_us = in.Signed()};
  in.Skip(kSpilledUsageTag);
  Usage usage = {.femtos = Uint128{in.Varint()} << 64};
  usage.femtos |= in.Varint();
  usage.charges.resize(in.Varint());
  for (Charge& charge : usage.charges) charge = {.time_ms = dump_ms - in.Signed(), .units = in.Signed()};
  return usage;
}

}  // namespace

SpilledDump::SpilledDump(const DumpReader& reader, const std::filesystem::path& scratch)
    : reader_(reader), seed_(RandomSeed()), spill_(scratch) {}

absl::Status SpilledDump::AddLimiter(const LimiterLine& limiter) {
  limiters_.push_back(limiter);
  return absl::OkStatus();
}

absl::Status SpilledDump::AddKeyRecord(const KeyPlace& place, const KeyRecord& record) {
  record_.Clear();
  record_.AppendVarint(place.limiter);
  record_.AppendSized(place.key);
  record_.AppendVarint(place.line_number);
  const size_t fixed_weight = std::visit(RecordSpiller{record_, reader_.time_ms()}, record);
  return spill_.Add(HashKey(place.key, seed_).hash, record_.view(), fixed_weight + (2 * record_.size()));
}

uint64_t SpilledDump::EstimateMemory() const {
  uint64_t bytes = 0;
  for (size_t part = 0; part < Spill::kParts; ++part) bytes += spill_.WeightOf(part);
  // A weight has room for loading the record, too.
  return bytes / 2;
}

absl::Status SpilledDump::ForEachPass(size_t memory_bytes,
                                      absl::FunctionRef<absl::Status(size_t first, size_t end)> pass) const {
  for (size_t first = 0, end = 0; first < Spill::kParts; first = end) {
    uint64_t weight = spill_.WeightOf(end++);
    while (end < Spill::kParts && weight + spill_.WeightOf(end) <= memory_bytes) weight += spill_.WeightOf(end++);
    RETURN_IF_ERROR(pass(first, end));
  }
  return absl::OkStatus();
}

absl::Status SpilledDump::Take(size_t first_part, size_t end_part,
                               absl::FunctionRef<absl::Status(const KeyPlace&, const KeyRecord&)> visit) {
  const auto visit_block = [&](std::string_view block) {
    for (ByteReader in(block); !in.empty();) {
      const KeyPlace place = {.limiter = in.Varint(), .key = in.Sized(), .line_number = in.Varint()};
      const KeyRecord record = ReadSpilledRecord(in, reader_.time_ms());
      HOTKV_ASSERT(in.ok());
      RETURN_IF_ERROR(visit(place, record));
    }
    return absl::OkStatus();
  };
  for (size_t part = first_part; part < end_part; ++part) RETURN_IF_ERROR(spill_.Take(part, visit_block));
  return absl::OkStatus();
}

}  // namespace hotkv::admin
