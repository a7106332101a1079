#include "tools/admin/store/store_builder.h"

#include <utility>

#include "limiter/account.h"
#include "limiter/applier.h"
#include "storage/data_dir.h"

namespace hotkv::admin {

StoreBuilder::StoreBuilder(const DumpReader& reader, const std::filesystem::path& scratch)
    : reader_(reader),
      manifest_(NewManifest(reader.time_ms() * 1000)),
      bare_(manifest_.seed),
      operation_{manifest_.clock, changes_},
      spill_(scratch) {}

absl::Status StoreBuilder::AddLimiter(const LimiterLine& limiter) {
  AddBareLimiter(limiter, bare_, operation_);
  return absl::OkStatus();
}

absl::Status StoreBuilder::AddOverride(const KeyPlace& place, int64_t limit) {
  BeginRecord(Kind::kOverride, place);
  record_.AppendSigned(limit);
  return EndRecord(place, 256);
}

absl::Status StoreBuilder::AddUsage(const KeyPlace& place, const Usage& usage) {
  BeginRecord(Kind::kUsage, place);
  record_.AppendVarint(static_cast<uint64_t>(usage.femtos >> 64));
  record_.AppendVarint(static_cast<uint64_t>(usage.femtos));
  record_.AppendVarint(usage.charges.size());
  for (const Charge& charge : usage.charges) {
    record_.AppendSigned(reader_.time_ms() - charge.time_ms);
    record_.AppendSigned(charge.units);
  }
  return EndRecord(place, 64);
}

void StoreBuilder::BeginRecord(Kind kind, const KeyPlace& place) {
  record_.Clear();
  record_.AppendVarint(static_cast<uint64_t>(kind));
  record_.AppendVarint(place.limiter + 1);  // Its id: a new registry gives them out in order.
  record_.AppendVarint(place.line_number);
  record_.AppendSized(place.key);
}

absl::Status StoreBuilder::EndRecord(const KeyPlace& place, size_t fixed_weight) {
  return spill_.Add(HashKey(place.key, manifest_.seed).hash, record_.view(), fixed_weight + (2 * record_.size()));
}

absl::Status StoreBuilder::Build(const std::filesystem::path& path, size_t memory_bytes, Progress& progress) {
  if (absl::Status status = CreateStore(path, manifest_); !status.ok()) return status;
  const absl::StatusOr<std::unique_ptr<RocksStore>> store = RocksStore::Open(path, RocksStore::Mode::kRewrite);
  if (!store.ok()) return store.status();
  Rewriter rewriter(**store, manifest_);
  if (absl::Status status = SaveDefinitions(rewriter); !status.ok()) return status;
  for (size_t first = 0, end = 0; first < Spill::kParts; first = end) {
    progress.Show("Writing the store", static_cast<double>(first) / Spill::kParts);
    uint64_t weight = spill_.WeightOf(end++);
    while (end < Spill::kParts && weight + spill_.WeightOf(end) <= memory_bytes) weight += spill_.WeightOf(end++);
    if (absl::Status status = WritePass(first, end, rewriter); !status.ok()) return status;
  }
  progress.Show("Compacting");
  return rewriter.Compact();
}

absl::Status StoreBuilder::WritePass(size_t first_part, size_t end_part, Rewriter& rewriter) {
  Registry registry(bare_.seed(), bare_.next_id());
  for (const auto& [id, limiter] : bare_.limiters()) {
    Applier(*registry.Load(id, limiter->definition())).LoadTally(limiter->tally());
  }
  for (size_t part = first_part; part < end_part; ++part) {
    absl::Status status = spill_.Take(part, [&](std::string_view block) {
      for (ByteReader in(block); !in.empty();) {
        if (absl::Status loaded = LoadRecord(in, registry); !loaded.ok()) return loaded;
      }
      return SaveDefinitions(rewriter);
    });
    if (!status.ok()) return status;
  }
  constexpr int kShift = 64 - Spill::kPartBits;
  return rewriter.AddPass({registry, uint64_t{first_part} << kShift, (uint64_t{end_part} << kShift) - 1, operation_});
}

absl::Status StoreBuilder::LoadRecord(ByteReader& in, Registry& registry) {
  const auto kind = static_cast<Kind>(in.Varint());
  Limiter& limiter = *registry.FindById(in.Varint());
  const uint64_t line_number = in.Varint();
  const Key key = limiter.Hash(in.Sized());
  const size_t before = limiter.overrides().size() + limiter.keys().size();
  if (kind == Kind::kOverride) {
    // The registry has no cap on memory, so there is no failure.
    std::ignore = limiter.SetOverride(key, in.Signed(), operation_);
  } else {
    usage_.femtos = Uint128{in.Varint()} << 64;
    usage_.femtos |= in.Varint();
    usage_.charges.resize(in.Varint());
    for (Charge& charge : usage_.charges) charge = {.time_ms = reader_.time_ms() - in.Signed(), .units = in.Signed()};
    Account(limiter, key, operation_).Import(usage_);
  }
  if (limiter.overrides().size() + limiter.keys().size() > before) return absl::OkStatus();
  return RepeatedKey(reader_, line_number, kind == Kind::kOverride, limiter.name(), key.bytes);
}

absl::Status StoreBuilder::SaveDefinitions(Rewriter& rewriter) {
  changes_.ClearSegment();  // The pages will hold the keys.
  for (DefinitionChange& change : changes_.TakeDefinitions()) {
    if (absl::Status status = rewriter.AddDefinition(std::move(change)); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace hotkv::admin
