#include "storage/recovery.h"

#include <absl/strings/escaping.h>
#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>
#include <vector>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/cold/key_mover.h"
#include "limiter/saving/applier.h"
#include "limiter/sweeper.h"
#include "limiter/time/wall_clock.h"
#include "storage/event_rows.h"

namespace hotkv {
namespace {

absl::Status Damaged(Family family, std::string_view key, std::string_view what) {
  const std::string_view shown = key.substr(0, 32);
  return absl::DataLossError(
      fmt::format("row {} of '{}' {}", absl::BytesToHexString({shown.data(), shown.size()}), NameOf(family), what));
}

class Loader {
 public:
  Loader(Store& store, const Manifest& manifest, const RecoveryOptions& options, Registry& registry)
      : store_(store), manifest_(manifest), options_(options), registry_(registry), position_(manifest.journal_begin) {}

  absl::Status LoadLimiters() {
    RETURN_IF_ERROR(Scan(Family::kLimiters, {}, {}, &Loader::LoadDefinition));
    RETURN_IF_ERROR(Scan(Family::kCounters, {}, {}, &Loader::LoadTallies));
    return CheckCount("totals", tallies_, registry_.limiters().size());
  }

  // The registry has the limiters, and none of this range's keys.
  absl::Status LoadKeys() {
    RETURN_IF_ERROR(
        Scan(Family::kKeys, RowKey(manifest_.generation), RowKey(manifest_.generation + 1), &Loader::LoadPage));
    RETURN_IF_ERROR(CheckCount("pages of keys", pages_, manifest_.page_count));
    RETURN_IF_ERROR(CheckCount("bytes of pages", page_bytes_, manifest_.page_bytes));
    RETURN_IF_ERROR(Scan(Family::kJournal, RowKey(position_), RowKey(manifest_.journal_end), &Loader::Replay));
    return CheckCount("journal bytes", position_ - manifest_.journal_begin,
                      manifest_.journal_end - manifest_.journal_begin);
  }

  // Comes last.
  absl::Status LoadColdKeys(Recovered& loaded) {
    for (const auto& [id, counts] : Registry::ColdCountsById(registry_.cold_counts())) {
      registry_.ForgetColdCounts(id);
      if (registry_.FindById(id) == nullptr) continue;
      loaded.cold_keys_stored += counts.rows;
      RETURN_IF_ERROR(WithColdAdvice(LoadColdKeysOf(id)));
    }
    loaded.cold_keys_loaded = cold_keys_;
    return absl::OkStatus();
  }

 private:
  struct Stamp {
    uint64_t last_hash;
    uint64_t position;
  };
  static absl::Status CheckCount(std::string_view what, uint64_t found, uint64_t expected) {
    if (found == expected) return absl::OkStatus();
    return absl::DataLossError(fmt::format("found {} {} where there should be {}", found, what, expected));
  }

  absl::Status Scan(Family family, std::string_view begin, std::string_view end,
                    absl::Status (Loader::*load)(std::string_view, std::string_view)) {
    return store_.Scan(family, begin, end, [this, load](std::string_view key, std::string_view value) {
      if (options_.cancelled && options_.cancelled()) return absl::CancelledError("loading was cancelled");
      return (this->*load)(key, value);
    });
  }

  bool Wanted(uint64_t hash) const { return hash >= options_.first_hash && hash <= options_.last_hash; }

  absl::Status LoadDefinition(std::string_view row, std::string_view value) {
    std::string_view rest = row;
    const LimiterId id = TakeNumber(rest).value_or(0);
    if (registry_.stored_drafts().contains(id)) return absl::OkStatus();
    if (!rest.empty()) return LoadOverride(row, id, rest, value);
    std::optional<Definition> definition = DecodeDefinition(value);
    if (!definition) return Damaged(Family::kLimiters, row, "is not a definition");
    if (definition->draft != 0 && id > 0 && id < manifest_.next_id) {
      registry_.stored_drafts().insert(id);
      return absl::OkStatus();
    }
    if (registry_.Load(id, *std::move(definition)) != nullptr) return absl::OkStatus();
    return Damaged(Family::kLimiters, row, "repeats a name, or has an id that was never given out");
  }

  absl::Status LoadOverride(std::string_view row, LimiterId id, std::string_view rest, std::string_view value) {
    Limiter* limiter = registry_.FindById(id);
    const bool well_named = limiter != nullptr && rest.starts_with(kOverrideMark);
    if (well_named && !Wanted(limiter->Hash(rest.substr(1)).hash)) return absl::OkStatus();
    if (!well_named || !Applier(*limiter).LoadOverride(rest.substr(1), value)) {
      return Damaged(Family::kLimiters, row, "is not an override of a known limiter");
    }
    return absl::OkStatus();
  }

  absl::Status LoadTallies(std::string_view row, std::string_view value) {
    std::string_view rest = row;
    const std::optional<uint64_t> group = TakeNumber(rest);
    if (group && rest.size() == 1 && rest.front() == kColdCountsMark) return LoadColdCounts(row, *group, value);
    const bool well_named = group && rest.empty() && *group <= manifest_.next_id / kTalliesPerRow;
    ByteReader in(value);
    for (uint64_t least = 0; !in.empty(); ++tallies_) {
      const uint64_t place = in.Varint();
      const std::string_view tally = in.Sized();
      const bool in_place = well_named && place >= least && place < kTalliesPerRow;
      Limiter* limiter = in_place ? registry_.FindById((*group * kTalliesPerRow) + place) : nullptr;
      if (limiter == nullptr || !Applier(*limiter).LoadTally(tally)) {
        return Damaged(Family::kCounters, row, "is not the totals of a known limiter");
      }
      least = place + 1;
    }
    return absl::OkStatus();
  }

  absl::Status LoadColdCounts(std::string_view row, LimiterId id, std::string_view value) {
    std::optional<ColdCounts> counts = ColdCounts::Decode(value);
    if (!counts || id == 0 || id >= manifest_.next_id)
      return Damaged(Family::kCounters, row, "is not a count of cold keys");
    registry_.ColdCountsOf(id) = *std::move(counts);
    return absl::OkStatus();
  }

  absl::Status LoadColdKeysOf(LimiterId id) {
    const std::string begin = ColdRowKey(id, {.hash = options_.first_hash});
    const std::string end =
        options_.last_hash == kLastHash ? RowKey(id + 1) : ColdRowKey(id, {.hash = options_.last_hash + 1});
    if (!options_.skips_damage) return Scan(Family::kCold, begin, end, &Loader::LoadColdKey);
    return store_.SalvageColdRows(begin, end, [this](std::string_view row, std::string_view value) {
      LoadColdKey(row, value).IgnoreError();
      return absl::OkStatus();
    });
  }

  absl::Status LoadColdKey(std::string_view row, std::string_view value) {
    const auto place = ParseColdRowKey(row);
    Limiter* limiter = place ? registry_.FindById(place->first) : nullptr;
    if (limiter == nullptr) return Damaged(Family::kCold, row, "is not a key");
    const Key key = limiter->Hash(place->second.bytes);
    KeyMover mover(*limiter);
    std::optional<ColdRow> decoded = ColdRow::Decode(value);
    if (!decoded || !mover.CanTake(*decoded) || key.hash != place->second.hash || mover.IsInMemory(key)) {
      return Damaged(Family::kCold, row, "is not a cold key of limiter " + Quoted(limiter->name()));
    }
    mover.Load(key, *std::move(decoded));
    ++cold_keys_;
    return absl::OkStatus();
  }

  absl::Status LoadPage(std::string_view row, std::string_view value) {
    std::string_view rest = row.substr(std::min(row.size(), sizeof manifest_.generation));
    const LimiterId id = TakeNumber(rest).value_or(0);
    const std::optional<uint64_t> last_hash = TakeNumber(rest);
    ByteReader in(value);
    const uint64_t position = in.Varint();
    if (!last_hash || !rest.empty() || !in.ok()) return Damaged(Family::kKeys, row, "is not a page");
    // Changes made from now on would be taken for ones that the page already holds.
    if (position > manifest_.journal_end) return Damaged(Family::kKeys, row, "is newer than the journal's end");
    ++pages_;
    page_bytes_ += value.size();
    Limiter* limiter = registry_.FindById(id);
    if (limiter == nullptr) return absl::OkStatus();

    std::vector<Stamp>& stamps = stamps_[id];
    const bool wanted =
        *last_hash >= options_.first_hash && (stamps.empty() || stamps.back().last_hash < options_.last_hash);
    stamps.push_back({.last_hash = *last_hash, .position = position});
    latest_stamp_ = std::max(latest_stamp_, position);
    if (wanted && !Applier(*limiter).LoadPage(in.Bytes(in.remaining()), options_.first_hash, options_.last_hash)) {
      return Damaged(Family::kKeys, row, "holds a damaged key of limiter " + Quoted(limiter->name()));
    }
    return absl::OkStatus();
  }

  // Whether the key's page was made after this record, and so holds its effect.
  bool IsFolded(const KeyChange& change, uint64_t hash) {
    const uint64_t position = position_ + change.offset;
    if (position >= latest_stamp_) return false;
    const std::vector<Stamp>& stamps = stamps_[change.id];
    // Hashes are even, so most pages have the same width, and a search would mispredict at every step.
    auto stamp = stamps.begin() + static_cast<ptrdiff_t>((Uint128{hash} * stamps.size()) >> 64);
    if (stamp == stamps.end() || stamp->last_hash < hash || (stamp != stamps.begin() && stamp[-1].last_hash >= hash))
      stamp = std::ranges::lower_bound(stamps, hash, {}, &Stamp::last_hash);
    return stamp != stamps.end() && position < stamp->position;
  }

  absl::Status Replay(std::string_view row, std::string_view segment) {
    if (row != RowKey(position_)) return Damaged(Family::kJournal, row, "does not follow the row before it");
    const Applier::Targets targets = {
        .find = [this](LimiterId id) { return registry_.FindById(id); },
        .wants = [this](const KeyChange& change, uint64_t hash) { return Wanted(hash) && !IsFolded(change, hash); }};
    if (!Applier::Replay(segment, targets)) {
      return Damaged(Family::kJournal, row, "holds a record that is damaged, or does not fit its key");
    }
    position_ += segment.size();
    return absl::OkStatus();
  }

  Store& store_;
  const Manifest& manifest_;
  const RecoveryOptions& options_;
  Registry& registry_;
  uint64_t position_;
  uint64_t tallies_ = 0;
  int64_t cold_keys_ = 0;
  uint64_t pages_ = 0;
  uint64_t page_bytes_ = 0;
  std::unordered_map<LimiterId, std::vector<Stamp>> stamps_;
  uint64_t latest_stamp_ = 0;
};

absl::StatusOr<Recovered> RecoverLimiters(Store& store, const RecoveryOptions& options) {
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(store));
  auto registry = std::make_unique<Registry>(manifest.seed, manifest.next_id);
  RETURN_IF_ERROR(Loader(store, manifest, options, *registry).LoadLimiters());
  return Recovered{.registry = std::move(registry), .manifest = manifest};
}

// Returns the bytes that it has freed.
size_t FreeIdleKeys(Registry& registry, Now saved, Now now) {
  const size_t before = registry.memory().bytes();
  for (const auto& [id, limiter] : registry.limiters()) {
    ChangeLog unsaved;
    if (!limiter->facts().has_periods) {
      Sweeper::SweepAll(*limiter, {now, unsaved});
      continue;
    }
    // A fixed window has to move to another period where that is logged, so a move is undone here.
    Definition definition = limiter->definition();
    const Tally stored = limiter->tally();
    if (limiter->PeriodsAt({saved, unsaved})->current() == stored.period) Sweeper::SweepAll(*limiter, {saved, unsaved});
    Applier(*limiter).LoadDefinition(std::move(definition));
    Applier(*limiter).LoadTally(stored);
  }
  return before - registry.memory().bytes();
}

}  // namespace

absl::StatusOr<Manifest> ReadManifest(Store& store) {
  std::optional<Manifest> manifest;
  absl::Status status = store.Scan(Family::kDefault, {}, {}, [&](std::string_view key, std::string_view value) {
    manifest = DecodeManifest(key, value);
    return manifest ? absl::OkStatus() : Damaged(Family::kDefault, key, "is not the manifest");
  });
  if (!status.ok()) return status;
  if (!manifest) return absl::DataLossError("the manifest row is missing");
  return *manifest;
}

absl::StatusOr<Recovered> Recover(Store& store, const RecoveryOptions& options) {
  ASSIGN_OR_RETURN(Recovered loaded, RecoverLimiters(store, options));
  Loader loader(store, loaded.manifest, options, *loaded.registry);
  if (!options.without_keys) RETURN_IF_ERROR(loader.LoadKeys());
  if (options.with_cold_keys) RETURN_IF_ERROR(loader.LoadColdKeys(loaded));
  return loaded;
}

absl::StatusOr<Recovered> RecoverLiveKeys(Store& store, const StartOptions& options) {
  // Each range reads the whole store again, so there are few.
  constexpr Uint128 kLeastWidth = kAllHashes / 16;
  ASSIGN_OR_RETURN(Recovered loaded, RecoverLimiters(store, {.cancelled = options.cancelled}));
  ASSIGN_OR_RETURN(loaded.events, ReadEventIndex(store));
  Registry* registry = loaded.registry.get();
  const Manifest& manifest = loaded.manifest;
  Uint128 width = EstimateKeyMemory(manifest) <= options.max_memory ? kAllHashes : kLeastWidth;
  for (Uint128 first = 0, end = 0; first < kAllHashes; first = end) {
    end = std::min(first + width, kAllHashes);
    const RecoveryOptions range = {static_cast<uint64_t>(first), static_cast<uint64_t>(end - 1), options.cancelled};
    RETURN_IF_ERROR(Loader(store, manifest, range, *registry).LoadKeys());
    const size_t idle_bytes = FreeIdleKeys(*registry, manifest.clock, Resume(manifest.clock, options.wall_us));
    // Hashes are even, so this range tells how wide the next may be for its idle keys to take a quarter of the cap.
    width = std::clamp(width * (options.max_memory / 4) / (idle_bytes + 1), kLeastWidth, kAllHashes);
  }
  return loaded;
}

uint64_t EstimateKeyMemory(const Manifest& manifest) {
  return (64 * manifest.key_count) + (2 * manifest.page_bytes) + (10 * (manifest.journal_end - manifest.journal_begin));
}

}  // namespace hotkv
