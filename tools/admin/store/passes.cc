#include "tools/admin/store/passes.h"

#include <fmt/format.h>

#include <algorithm>

#include "limiter/base/status_macros.h"
#include "limiter/base/text.h"
#include "limiter/requests/account.h"
#include "storage/recovery.h"
#include "tools/admin/format/subscription_lines.h"

namespace hotkv::admin {
namespace {

// What the whole store would take in memory, erring on the high side.
absl::StatusOr<uint64_t> EstimateMemory(Store& store, bool with_keys, bool with_cold_keys) {
  ASSIGN_OR_RETURN(const Manifest manifest, ReadManifest(store));
  uint64_t bytes = with_keys ? EstimateKeyMemory(manifest) : 0;
  RETURN_IF_ERROR(store.Scan(Family::kLimiters, {}, {}, [&bytes](std::string_view key, std::string_view) {
    bytes += 256 + (2 * key.size());
    return absl::OkStatus();
  }));
  const auto add_cold_keys = [&bytes](std::string_view key, std::string_view value) {
    const std::optional<ColdCounts> counts = key.size() > sizeof(LimiterId) ? ColdCounts::Decode(value) : std::nullopt;
    if (counts) bytes += static_cast<uint64_t>((64 * counts->rows) + (2 * counts->bytes));
    return absl::OkStatus();
  };
  if (with_cold_keys) RETURN_IF_ERROR(store.Scan(Family::kCounters, {}, {}, add_cold_keys));
  return bytes;
}

absl::Status CheckColdCount(int64_t found, int64_t stored, const PassOptions& options) {
  if (found == stored) return absl::OkStatus();
  if (!options.skips_damage) {
    return absl::DataLossError(fmt::format("found {} cold keys where there should be {}", found, stored));
  }
  options.progress.Clear();
  Warn(fmt::format("warning: {} of the {} cold keys cannot be read, and are left out", stored - found, stored));
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadInPasses(Store& store, const PassOptions& options,
                          absl::FunctionRef<absl::Status(const Pass&)> visit) {
  const bool with_cold_keys = !options.without_keys && !options.without_cold_keys;
  ASSIGN_OR_RETURN(const uint64_t estimate, EstimateMemory(store, !options.without_keys, with_cold_keys));
  const Uint128 least_width = DivideRoundingUp<Uint128>(kAllHashes, (estimate / options.memory_bytes) + 1);
  Uint128 width = least_width;
  int64_t cold_keys = 0;
  for (Uint128 first = 0; first < kAllHashes;) {
    options.progress.Show(options.step, static_cast<double>(first) / static_cast<double>(kAllHashes));
    const Uint128 end = std::min(first + width, kAllHashes);
    const RecoveryOptions range = {.first_hash = static_cast<uint64_t>(first),
                                   .last_hash = static_cast<uint64_t>(end - 1),
                                   .with_cold_keys = with_cold_keys,
                                   .skips_damage = options.skips_damage,
                                   .without_keys = options.without_keys};
    ASSIGN_OR_RETURN(const Recovered loaded, Recover(store, range));
    cold_keys += loaded.cold_keys_loaded;
    if (end == kAllHashes) RETURN_IF_ERROR(CheckColdCount(cold_keys, loaded.cold_keys_stored, options));
    // Each pass reads the whole store, so they should be few. Hashes are even: this range tells what the next will
    // take.
    width = std::clamp(width * options.memory_bytes / (loaded.registry->memory().bytes() + 1), least_width, kAllHashes);

    ChangeLog unsaved;
    const Operation operation = {options.now, unsaved};
    RETURN_IF_ERROR(visit({*loaded.registry, range.first_hash, range.last_hash, operation}));
    first = end;
  }
  return absl::OkStatus();
}

void VisitKeysWithUsage(const Limiter& limiter, absl::FunctionRef<void(const Key&)> visit) {
  const auto visit_all = [&](const auto& table, auto is_wanted) {
    uint64_t hash = 0;
    do {
      table.VisitShard(hash, [&](const auto& entry) {
        if (const Key key = limiter.Hash(entry.key.view()); is_wanted(key)) visit(key);
      });
      hash = table.ShardEnd(hash) + 1;
    } while (hash != 0);
  };
  visit_all(limiter.keys(), [](const Key& /*key*/) { return true; });
  if (limiter.sides() == nullptr) return;
  visit_all(limiter.sides()->closed_periods().table(), [&](const Key& key) { return !limiter.keys().Contains(key); });
}

void VisitLiveKeys(Limiter& limiter, const Operation& operation,
                   absl::FunctionRef<void(std::string_view, Usage&)> visit) {
  VisitKeysWithUsage(limiter, [&](const Key& key) {
    if (Usage usage = Account(limiter, key, operation).Export(); usage != Usage()) visit(key.bytes, usage);
  });
}

void VisitLiveSideRecords(Limiter& limiter, const Operation& operation, const SideVisitor& visit) {
  using enum SideRecord::Kind;
  const auto is_live = [&](const SideRecord& record) {
    if (record.is_of_plan()) return limiter.policy().FindPlan(record.plan) != nullptr;
    return operation.now.steady_us < record.until_us && (record.kind != kBan || record.era == limiter.ban_epoch());
  };
  uint64_t hash = 0;
  do {
    limiter.VisitSideRecords(hash, [&](std::string_view key, const SideRecord& record) {
      if (is_live(record)) visit(key, record);
      if (record.kind == kAnchor) VisitAnchorLine(limiter, limiter.Hash(key), operation, visit);
      if (record.kind == kBooks) VisitLinesOfBooks(limiter, limiter.Hash(key), operation, visit);
    });
    hash = limiter.PageEnd(hash) + 1;
  } while (hash != 0);
  if (limiter.policy().keep.value_or(0) == 0) return;
  VisitKeysWithUsage(limiter, [&](const Key& key) { VisitClosedLines(limiter, key, operation, visit); });
}

void CountKeyRecords(Limiter& limiter, const Operation& operation, RecordCounts& counts) {
  counts.overrides += limiter.limits().overrides().CountLive(operation.now.steady_us);
  VisitLiveKeys(limiter, operation, [&counts](std::string_view, Usage&) { ++counts.keys; });
  VisitLiveSideRecords(limiter, operation,
                       [&counts](std::string_view, const SideRecord& record) { ++counts.sides.at(SideRowOf(record)); });
}

absl::StatusOr<Limiter*> FindLimiter(Registry& registry, std::string_view name) {
  if (Limiter* limiter = registry.Find(name)) return limiter;
  return absl::NotFoundError("there is no limiter " + Quoted(name) + ": 'hotkv-admin info' lists them");
}

std::vector<Limiter*> LimitersByName(const Registry& registry) {
  std::vector<Limiter*> limiters;
  for (const auto& [id, limiter] : registry.limiters()) limiters.push_back(limiter.get());
  std::ranges::sort(limiters, {}, &Limiter::name);
  return limiters;
}

LimiterLine LineOf(Limiter& limiter, const Operation& operation) {
  LimiterLine line = {.name = limiter.name(),
                      .policy = limiter.policy(),
                      .totals = limiter.tally().totals,
                      .id_seed = limiter.definition().id_seed,
                      .has_old_keys = limiter.has_old_keys(),
                      .owner = limiter.owner() == Owner::kApp ? Owner::kApp : Owner::kAdmin};
  if (const Periods* periods = limiter.PeriodsAt(operation)) line.period = periods->current().span;
  return line;
}

}  // namespace hotkv::admin
