// Stored records, as a start reads them.
#include <string>
#include <utility>

#include "storage/event_rows.h"
#include "tests/fuzz/limiters.h"
#include "tests/fuzz/rows.h"
#include "tests/fuzz/target.h"
#include "tests/model/node.h"
#include "tests/model/values.h"

namespace hotkv::fuzz {
namespace {

void TryDecoders(const std::string& value) {
  const auto require_same = [&value](const auto& decoded) {
    if (decoded) RequireSame(value, Encode(*decoded), "a record that decodes encodes to the same bytes");
  };
  require_same(DecodeDefinition(value));
  require_same(DecodeTally(value));
  require_same(DecodeOverride(value));
  // These two have other ways to write the same, so only what they write has to stay.
  const auto require_stable = []<typename Record>(const std::optional<Record>& decoded) {
    if (!decoded) return;
    const std::string bytes = decoded->Encode();
    const std::optional<Record> again = Record::Decode(bytes);
    Require(again && again->Encode() == bytes, "what is written for cold keys reads back");
  };
  require_stable(ColdRow::Decode(value));
  require_stable(ColdCounts::Decode(value));
}

// Makes the manifest's counts and the journal's positions fit the rows. Else nearly every change of a length would stop
// at those checks.
void MendCounts(MemoryStore& store, Manifest manifest) {
  manifest.page_count = manifest.page_bytes = 0;
  for (const auto& [key, page] : store.rows(Family::kKeys)) {
    if (!key.starts_with(RowKey(manifest.generation))) continue;
    ++manifest.page_count;
    manifest.page_bytes += page.size();
  }
  Batch batch;
  manifest.journal_end = manifest.journal_begin;
  for (const auto& [key, segment] : std::exchange(store.rows(Family::kJournal), {})) {
    batch.Put(Family::kJournal, RowKey(manifest.journal_end), segment);
    manifest.journal_end += segment.size();
  }
  PutManifest(batch, manifest);
  ThrowIfFailed(store.Write(batch));
}

bool Loads(MemoryStore& store) {
  const std::string before = PackRows(store);
  absl::Status status = Recover(store, {.with_cold_keys = true}).status();
  status.Update(ReadEventIndex(store).status());
  RequireSame(before, PackRows(store), "loading changes nothing in the store");
  Require(status.ok() || absl::IsDataLoss(status), "a refusal tells of damage");
  return status.ok();
}

// Whatever a clock's or a counter's range, a store that stands at its end cannot go on.
bool HasRoomToGoOn(const Manifest& manifest, Now now) {
  constexpr uint64_t kHalfWay = uint64_t{1} << 63;
  return manifest.generation < kHalfWay && manifest.journal_end < kHalfWay && manifest.next_id < kHalfWay &&
         now.steady_ms() < kMaxTimeMs / 2;
}

void RunOn(MemoryStore& store, bool fold) {
  const int64_t wall_us = kTestStart.wall_us + 1'000'000;
  Node node(store, wall_us);
  // Exercise names keys without fetching them.
  if (!node.registry().cold_counts().empty()) return;
  for (const auto& [id, limiter] : node.registry().limiters())
    Exercise(*limiter, node.operation(), /*may_be_damaged=*/true);
  if (!HasRoomToGoOn(node.loaded_manifest(), node.now())) return;
  const std::string before = Portrait(node.registry(), node.operation());
  if (fold) node.writer().RequestFold();
  node.Save(store);
  Node again(store, wall_us);
  RequireSame(before, Portrait(again.registry(), again.operation()),
              "a store that loads keeps what is then saved in it");
}

}  // namespace

void TryInput(std::string_view input) {
  for (const std::string_view part : SplitParts(input)) TryDecoders(std::string(part));
  MemoryStore store;
  UnpackRows(input, store);
  if (!Loads(store)) {
    const absl::StatusOr<Manifest> manifest = ReadManifest(store);
    if (!manifest.ok()) return;
    MendCounts(store, *manifest);
    if (!Loads(store)) return;
  }
  RunOn(store, /*fold=*/input.size() % 2 == 0);
}

}  // namespace hotkv::fuzz
