#include "limiter/reports/key_search.h"

#include <fnmatch.h>

#include <algorithm>
#include <tuple>

#include "limiter/periods/key_periods.h"
#include "limiter/requests/account.h"

namespace hotkv {
namespace {

// fnmatch takes C strings, so a zero byte is matched as the byte 1 is.
std::string WithoutZeroBytes(std::string_view bytes) {
  std::string text(bytes);
  std::ranges::replace(text, '\0', '\1');
  return text;
}

}  // namespace

KeySearch::KeySearch(Limiter& limiter, const KeyFilter& filter, const Operation& operation)
    : limiter_(limiter),
      filter_(filter),
      pattern_(WithoutZeroBytes(filter.pattern.value_or(""))),
      operation_(operation) {}

KeyPage KeySearch::NextPage(uint64_t cursor, size_t count, const ColdRange* cold) {
  constexpr size_t kBytesPerWork = 128;
  HOTKV_ASSERT(cold != nullptr ? cold->first_hash == cursor : filter_.banned || !limiter_.has_cold_rows());
  std::optional<ColdCopy> copy;
  std::vector<Limiter*> owners = {&limiter_};
  if (cold != nullptr) owners.push_back(&copy.emplace(limiter_, *cold, operation_).limiter());
  const uint64_t most_hash = cold != nullptr ? cold->last_hash : kLastHash;

  constexpr size_t kWorkOfCopy = 128;
  KeyPage page = {.work = cold != nullptr ? kWorkOfCopy : 0};
  std::vector<Candidate> keys;
  do {
    const uint64_t last_hash = Gather(owners, cursor, most_hash, keys);
    for (const auto& [key, owner] : keys) {
      // Keys with one hash go on one page.
      if (key.hash > cursor && (page.keys.size() >= count || page.work >= kMostWork)) {
        page.cursor = key.hash;
        return page;
      }
      if (std::optional<FoundKey> found = Examine(*owner, key)) page.keys.push_back(*std::move(found));
      // At worst a pattern is tried at each byte of a key.
      page.work += 1 + (key.bytes.size() * (1 + pattern_.size()) / kBytesPerWork);
      cursor = key.hash;
    }
    ++page.work;
    cursor = last_hash + 1;
  } while (cursor != most_hash + 1 && page.keys.size() < count && page.work < kMostWork);
  page.cursor = cursor;
  return page;
}

template <typename Use>
void KeySearch::ForEachTable(Limiter& owner, Use use) const {
  SideTable* sides = owner.sides_.get();
  if (filter_.banned) {
    if (sides != nullptr) use(sides->bans().table());
  } else if (!filter_.plan.empty() && filter_.periods_ago == 0) {
    use(owner.limits_.plans().assignments());
  } else {
    const Periods* periods = owner.PeriodsAt(operation_);
    if (periods == nullptr && filter_.periods_ago > 0) return;
    use(owner.keys_);
    const bool has_earlier_numbers = periods != nullptr && !periods->IsCalmAt(periods->OwnNowMs(operation_.now));
    if ((filter_.periods_ago > 0 || has_earlier_numbers) && sides != nullptr) use(sides->closed_periods().table());
  }
}

uint64_t KeySearch::Gather(std::span<Limiter* const> owners, uint64_t first_hash, uint64_t most_hash,
                           std::vector<Candidate>& keys) {
  keys.clear();
  uint64_t last_hash = most_hash;
  for (Limiter* owner : owners) {
    ForEachTable(*owner, [&](const auto& table) { last_hash = std::min(last_hash, table.ShardEnd(first_hash)); });
  }
  for (Limiter* owner : owners) {
    const auto add = [&](const auto& entry) { keys.push_back({limiter_.Hash(entry.key.view()), owner}); };
    ForEachTable(*owner, [&](const auto& table) { table.VisitShard(first_hash, add, last_hash); });
  }
  const auto order = [](const Candidate& one) { return std::tie(one.key.hash, one.key.bytes); };
  std::ranges::sort(keys, {}, order);
  keys.erase(std::ranges::unique(keys, {}, order).begin(), keys.end());
  return last_hash;
}

std::optional<FoundKey> KeySearch::Examine(Limiter& owner, const Key& key) {
  Account account(owner, key, operation_);
  if (filter_.banned && account.BannedMs() == 0) return std::nullopt;
  const bool is_closed = filter_.periods_ago > 0;
  const auto [span, used, limit, plan, paid, unpaid] =
      is_closed ? KeyPeriods(owner, key, operation_).UsageAt(filter_.periods_ago)
                : PeriodUsage{{}, account.Used(), account.limit(), owner.PlanOf(key)};
  if (!filter_.plan.empty() && plan != filter_.plan) return std::nullopt;
  if (used == 0 && (is_closed || (!filter_.banned && filter_.plan.empty()))) return std::nullopt;
  if (!ReachesPercent(used, limit, filter_.least_percent)) return std::nullopt;
  if (filter_.pattern && fnmatch(pattern_.c_str(), WithoutZeroBytes(key.bytes).c_str(), 0) != 0) return std::nullopt;
  return FoundKey{std::string(key.bytes), used, limit, std::string(plan)};
}

}  // namespace hotkv
