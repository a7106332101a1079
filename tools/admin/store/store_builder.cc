#include "tools/admin/store/store_builder.h"

#include <utility>

#include "limiter/base/status_macros.h"
#include "limiter/cold/key_mover.h"
#include "limiter/saving/applier.h"
#include "limiter/saving/codec.h"
#include "limiter/sweeper.h"
#include "storage/data_dir.h"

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

StoreBuilder::StoreBuilder(const DumpReader& reader, const std::filesystem::path& scratch)
    : reader_(reader),
      manifest_(RestoredManifest(reader.time_ms())),
      bare_(manifest_.seed),
      operation_{manifest_.clock, changes_},
      spill_(scratch) {}

absl::Status StoreBuilder::AddLimiter(const LimiterLine& limiter) {
  AddBareLimiter(limiter, bare_, operation_);
  return absl::OkStatus();
}

absl::Status StoreBuilder::AddKeyRecord(const KeyPlace& place, const KeyRecord& record) {
  record_.Clear();
  record_.AppendVarint(place.limiter);
  record_.AppendSized(place.key);
  record_.AppendVarint(place.line_number);
  const size_t fixed_weight = std::visit(RecordSpiller{record_, reader_.time_ms()}, record);
  return spill_.Add(HashKey(place.key, manifest_.seed).hash, record_.view(), fixed_weight + (2 * record_.size()));
}

uint64_t StoreBuilder::EstimateMemory() const {
  uint64_t bytes = 0;
  for (size_t part = 0; part < Spill::kParts; ++part) bytes += spill_.WeightOf(part);
  // A weight has room for loading the record, too.
  return bytes / 2;
}

absl::Status StoreBuilder::Build(const std::filesystem::path& path, size_t memory_bytes, bool cold,
                                 Progress& progress) {
  RETURN_IF_ERROR(CreateStore(path, manifest_));
  ASSIGN_OR_RETURN(const std::unique_ptr<RocksStore> store, RocksStore::Open(path, RocksStore::Mode::kRewrite));
  Rewriter rewriter(*store, manifest_);
  RETURN_IF_ERROR(SaveDefinitions(rewriter));
  for (size_t first = 0, end = 0; first < Spill::kParts; first = end) {
    progress.Show("Writing the store", static_cast<double>(first) / Spill::kParts);
    uint64_t weight = spill_.WeightOf(end++);
    while (end < Spill::kParts && weight + spill_.WeightOf(end) <= memory_bytes) weight += spill_.WeightOf(end++);
    RETURN_IF_ERROR(WritePass(first, end, cold, rewriter));
  }
  progress.Show("Compacting");
  return store->StartCompaction().get();
}

absl::Status StoreBuilder::WritePass(size_t first_part, size_t end_part, bool cold, Rewriter& rewriter) {
  Registry registry(bare_.seed(), bare_.next_id());
  for (const auto& [id, limiter] : bare_.limiters()) {
    Applier(*registry.Load(id, limiter->definition())).LoadTally(limiter->tally());
  }
  for (size_t part = first_part; part < end_part; ++part) {
    RETURN_IF_ERROR(spill_.Take(part, [&](std::string_view block) {
      for (ByteReader in(block); !in.empty();) RETURN_IF_ERROR(LoadRecord(in, registry));
      return SaveDefinitions(rewriter);
    }));
  }
  for (const auto& [id, limiter] : registry.limiters()) {
    if (!cold || limiter->policy().max_keys > 0) continue;
    RETURN_IF_ERROR(MoveOutAll(*limiter, rewriter));
  }
  constexpr int kShift = 64 - Spill::kPartBits;
  return rewriter.AddPass({registry, uint64_t{first_part} << kShift, (uint64_t{end_part} << kShift) - 1, operation_});
}

absl::Status StoreBuilder::MoveOutAll(Limiter& limiter, Rewriter& rewriter) {
  Sweeper::SweepAll(limiter, operation_);
  KeyMover mover(limiter);
  absl::Status status;
  for (Uint128 first = 0; first < kAllHashes && status.ok();) {
    const KeyMover::Survey survey = mover.SurveyShard(static_cast<uint64_t>(first), /*cools=*/false);
    for (const auto& [hash, bytes] : survey.unused) {
      const Key key = {bytes, hash};
      cold_rows_.Add(limiter, key, mover.RowOf(key), mover.FirstDeathUs(key));
      mover.Forget(key);
    }
    status = rewriter.AddColdRows(cold_rows_);
    first = Uint128{survey.last_hash} + 1;
  }
  return status;
}

absl::Status StoreBuilder::LoadRecord(ByteReader& in, Registry& registry) {
  const KeyPlace place = {.limiter = in.Varint(), .key = in.Sized(), .line_number = in.Varint()};
  const KeyRecord record = ReadSpilledRecord(in, reader_.time_ms());
  HOTKV_ASSERT(in.ok());
  // A new registry gives out ids in order.
  return LoadKeyRecord(reader_, place, record, *registry.FindById(place.limiter + 1), operation_);
}

absl::Status StoreBuilder::SaveDefinitions(Rewriter& rewriter) {
  changes_.ClearSegment();  // The pages will hold the keys.
  for (DefinitionChange& change : changes_.TakeDefinitions()) {
    RETURN_IF_ERROR(rewriter.AddDefinition(std::move(change)));
  }
  return absl::OkStatus();
}

}  // namespace hotkv::admin
